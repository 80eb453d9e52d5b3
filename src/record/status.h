#pragma once

#include <string>

namespace timeloom::record {

// What can be recorded on this machine, why not, and the fix. It tries each thing rather than assume it.
std::string describe_status();

}  // namespace timeloom::record
