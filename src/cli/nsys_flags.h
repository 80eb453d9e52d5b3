// What `nsys profile` takes and this version does not act on. Each gets one warning, and the run goes on.
#pragma once

#include "cli/command_line.h"

namespace timeloom::cli {

// Adds the flags. Each that is given and asks for something adds its name to `ignored`.
void add_inactive_flags(std::vector<Flag>& flags, Words& ignored);

// Names for --trace that have no meaning here.
const Words& foreign_sources();

}  // namespace timeloom::cli
