// How to get from a frame to its caller, at each address of one binary.
//
// libdw runs the program in .eh_frame, once for each address. The result is kept as a rule of a few words.
#pragma once

#include <unordered_map>

#include "symbols/elf_file.h"
#include "symbols/registers.h"

struct Dwarf_CFI_s;

namespace timeloom::symbols {

struct Rule {
  enum Kind : uint8_t { unknown, call, signal, outermost };
  // As a base, it is the frame's address: the stack pointer before the call.
  static constexpr uint8_t frame = Registers::count;

  // The value is base + offset, and then for `loaded` what lies there, plus `then`.
  struct Value {
    enum Form : uint8_t { unchanged, computed, loaded } form = unchanged;
    uint8_t base = 0;
    int16_t then = 0;
    int32_t offset = 0;
  };

  Kind kind = unknown;
  Value frame_address;
  Value return_address;
  std::array<Value, Registers::preserved.size()> preserved;
};

class UnwindTable {
 public:
  explicit UnwindTable(const ElfFile& file) : file_(file) {}
  UnwindTable(const UnwindTable&) = delete;
  UnwindTable& operator=(const UnwindTable&) = delete;
  ~UnwindTable();

  Rule rule_at(uint64_t address);

 private:
  Rule compile(uint64_t address);

  const ElfFile& file_;
  bool is_loaded_ = false;
  Dwarf_CFI_s* frames_ = nullptr;
  std::unordered_map<uint64_t, Rule> rules_;
};

}  // namespace timeloom::symbols
