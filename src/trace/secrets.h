#pragma once

#include <optional>
#include <string>
#include <vector>

namespace timeloom::trace {

// A command line as it may be stored in a file that people share: quoted as for a shell, and with "***" for
// each value whose option or variable looks like a secret, and for the password of a URL.
std::string shareable_command(const std::vector<std::string>& arguments);

// For an argument of an imported event: what stands for a value that is or holds a secret, or else nothing.
std::optional<std::string> masked_value(std::string_view name, std::string_view value);

}  // namespace timeloom::trace
