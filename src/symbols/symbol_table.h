// Names by address: of a binary's functions, of the kernel's, or of the code that a JIT compiler has made.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "symbols/elf_file.h"

namespace timeloom::symbols {

class SymbolTable {
 public:
  // The file must outlive the table. False if it has no such table.
  bool add(const ElfFile& file, ElfFile::Table table);
  // The text of /proc/kallsyms, which the table takes over.
  void add_kernel(std::string text);

  // Null if no symbol covers the address. The nearest one before it would be a wrong name.
  const char* find(uint64_t address);

 private:
  struct Entry {
    uint64_t start;
    uint64_t size;
    const char* name;
    // Of the names of one function, that with the least is the one that programs use.
    size_t obscurity;
  };

  std::vector<Entry> entries_;
  std::string kernel_text_;
  bool is_sorted_ = true;
};

// A perf-PID.map file: lines of "START SIZE NAME", with numbers in hexadecimal. A later line wins.
class JitMap {
 public:
  // The next bytes of the file, which may end inside a line.
  void append(std::string_view bytes);
  // Null if no line covers the address.
  const std::string* find(uint64_t address) const;

 private:
  void add_line(std::string_view line);

  std::map<uint64_t, std::pair<uint64_t, std::string>> by_start_;
  std::string rest_;
};

// Demangled, with no parameters, no symbol version, and no suffix such as .cold.
std::string function_name(std::string_view symbol);

}  // namespace timeloom::symbols
