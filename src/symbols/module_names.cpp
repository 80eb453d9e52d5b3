#include "symbols/module_names.h"

#include <algorithm>

#include "symbols/debug_file.h"

namespace timeloom::symbols {

ModuleNames::ModuleNames(std::shared_ptr<const Binary> binary, const std::vector<std::string>& debug_folders)
    : file_(std::move(binary)) {
  using enum ElfFile::Table;
  if (file_.size_of_sections(".debug_info") == 0) debug_file_ = find_debug_file(file_, debug_folders);
  if (!symbols_.add(file_, full) && !(debug_file_ && symbols_.add(*debug_file_, full))) {
    symbols_.add(file_, dynamic);
  }
  if (!file_.binary().is_unchanged()) symbols_ = {};
}

void ModuleNames::load_lines() {
  const ElfFile& file = debug_file_ ? *debug_file_ : file_;
  const uint64_t size = file.size_of_sections(".debug_") + 4 * file.size_of_sections(".zdebug_");
  is_too_large_ = size > most_debug_bytes;
  if (size > 0 && !is_too_large_) lines_.emplace(file);
  if (!file.binary().is_unchanged()) lines_.reset();
}

std::vector<SourcePlace> ModuleNames::find(uint64_t address, bool with_lines) {
  if (with_lines && !std::exchange(has_tried_lines_, true)) load_lines();
  std::vector<SourcePlace> places = lines_ ? lines_->find(address) : std::vector<SourcePlace>();
  if (places.empty()) places.emplace_back();
  // DWARF has no scope in the names of static functions.
  if (const char* symbol = symbols_.find(address)) places.back().function = function_name(symbol);
  const auto unnamed = std::remove_if(places.begin(), places.end() - 1,
                                      [](const SourcePlace& place) { return place.function.empty(); });
  places.erase(unnamed, places.end() - 1);
  return places;
}

uint64_t ModuleNames::function_start(uint64_t address) {
  if (!starts_) starts_ = file_.binary().is_unchanged() ? file_.function_starts() : std::vector<uint64_t>();
  const auto after = std::ranges::upper_bound(*starts_, address);
  return after != starts_->begin() ? after[-1] : address;
}

}  // namespace timeloom::symbols
