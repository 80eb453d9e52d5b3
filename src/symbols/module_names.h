// What an address in one binary is called, from all that the binary and its debug file say.
#pragma once

#include "symbols/line_table.h"
#include "symbols/symbol_table.h"

namespace timeloom::symbols {

class ModuleNames {
 public:
  // libdw holds all of it in memory.
  static constexpr uint64_t most_debug_bytes = uint64_t{1} << 30;

  ModuleNames(std::shared_ptr<const Binary> binary, const std::vector<std::string>& debug_folders);

  // As LineTable::find(), but never empty. The last has no name if nothing covers the address.
  std::vector<SourcePlace> find(uint64_t address, bool with_lines);
  // For code with no name: where its function starts, or else the address itself.
  uint64_t function_start(uint64_t address);

  bool has_too_much_debug_information() const { return is_too_large_; }

 private:
  void load_lines();

  ElfFile file_;
  std::unique_ptr<ElfFile> debug_file_;
  SymbolTable symbols_;
  std::optional<LineTable> lines_;
  std::optional<std::vector<uint64_t>> starts_;
  bool has_tried_lines_ = false;
  bool is_too_large_ = false;
};

}  // namespace timeloom::symbols
