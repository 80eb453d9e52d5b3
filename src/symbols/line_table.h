// Source lines and inlined calls, from DWARF.
#pragma once

#include <map>

#include "symbols/elf_file.h"

struct Dwarf;

namespace timeloom::symbols {

struct SourcePlace {
  // Empty if it is not known.
  std::string function;
  std::string file;
  uint32_t line = 0;
};

// libdw's own searches walk a whole unit for each address, so units and functions are indexed here.
class LineTable {
 public:
  // The file must outlive the table.
  explicit LineTable(const ElfFile& file);
  LineTable(const LineTable&) = delete;
  LineTable& operator=(const LineTable&) = delete;
  ~LineTable();

  // The innermost inlined function first, and the real one last. Empty if the address is in no unit.
  std::vector<SourcePlace> find(uint64_t address);

 private:
  struct Index;

  Dwarf* dwarf_;
  std::unique_ptr<Index> index_;
};

}  // namespace timeloom::symbols
