#pragma once

#include <fmt/core.h>

#include <string>

namespace timeloom {

std::string format_arguments(fmt::string_view pattern, fmt::format_args arguments);

// fmt::format, with the heavy part of the library compiled once.
template <class... Arguments>
std::string text(fmt::format_string<Arguments...> pattern, Arguments&&... arguments) {
  return format_arguments(pattern, fmt::make_format_args(arguments...));
}

}  // namespace timeloom
