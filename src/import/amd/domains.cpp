#include "import/amd/domains.h"

#include "base/text.h"

namespace timeloom::import::amd {

const char* source_of_domain(std::string_view domain) {
  std::string word = lower_case(domain);
  if (word.starts_with("rocm_")) word.erase(0, 5);
  word.resize(std::min(word.find('_'), word.size()));
  if (word == "marker") return "roctx";
  for (const char* source : {"hip", "hsa", "roctx", "rccl", "rocdecode", "rocjpeg", "hipfile", "rocshmem"}) {
    if (word == source) return source;
  }
  return nullptr;
}

int64_t number_in(std::string_view text) {
  constexpr std::string_view digits = "0123456789";
  text.remove_prefix(std::min(text.find_first_of(digits), text.size()));
  return parse_integer(text.substr(0, text.find_first_not_of(digits))).value_or(0);
}

Dimensions in_workgroups(Dimensions grid, const Dimensions& workgroup) {
  for (size_t i = 0; i < grid.size(); ++i) {
    if (workgroup[i] != 0 && grid[i] != 0) grid[i] = (grid[i] - 1) / workgroup[i] + 1;
  }
  return grid;
}

}  // namespace timeloom::import::amd
