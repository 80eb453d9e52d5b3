// Finds the probes, in lib/ beside the bin/ that holds this program, wherever that has been moved.
#pragma once

#include <string>

namespace timeloom::record {

inline constexpr const char* core_library = "libtimeloom-core.so";

std::string library_folder();

// The same folder by a path that LD_PRELOAD can hold, which splits at spaces and colons.
std::string preloadable_library_folder();

}  // namespace timeloom::record
