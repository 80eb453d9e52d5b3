#pragma once

#include <string>
#include <string_view>

namespace timeloom {

enum class Demangled { with_parameters, name_only };

// A name of C++ or Rust as its source spells it. "" if it is not mangled, or is so in over 16 KiB.
std::string demangle(std::string_view mangled, Demangled form);

}  // namespace timeloom
