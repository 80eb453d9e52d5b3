#pragma once

#include <string>

namespace timeloom::cli {

// For `profile --export`, before the program starts. Throws Error if there is no such type.
void check_export_type(const std::string& type);

}  // namespace timeloom::cli
