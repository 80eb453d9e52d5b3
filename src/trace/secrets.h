#pragma once

#include <string>
#include <vector>

namespace timeloom::trace {

// A command line as it may be stored in a file that people share: quoted as for a shell, and with "***" for
// each value whose option or variable looks like a secret, and for the password of a URL.
std::string shareable_command(const std::vector<std::string>& arguments);

}  // namespace timeloom::trace
