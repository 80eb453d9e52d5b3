// The registry of what --trace can name.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace timeloom::record {

struct Source {
  const char* name;
  const char* description;
  bool is_default = false;
  // Its probe library. Null if this version cannot record it.
  const char* library = nullptr;
  // The variable through which its runtime loads the probe. Null if the probe is preloaded.
  const char* variable = nullptr;
  // Why it may give no events.
  const char* if_silent = nullptr;
};

std::span<const Source> all_sources();
const Source* find_source(std::string_view name);
std::vector<std::string> default_sources();

}  // namespace timeloom::record
