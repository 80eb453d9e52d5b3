// The registers that unwinding follows, by their numbers in DWARF. These are x86-64's.
#pragma once

#include <array>
#include <cstdint>

namespace timeloom::symbols {

struct Registers {
  enum Number : uint8_t { bx = 3, bp = 6, sp = 7, ip = 16, count };
  // Besides the stack pointer and the return address, compilers address frames only through these.
  static constexpr std::array<Number, 2> preserved = {bp, bx};

#ifdef __x86_64__
  static constexpr bool reads_tables = true;
  static constexpr uint64_t address_mask = UINT64_MAX;
#else
  // On aarch64, bp is x29, and stacks follow only that. A return address may be signed in its top bits.
  static constexpr bool reads_tables = false;
  static constexpr uint64_t address_mask = UINT64_MAX >> 16;
#endif

  std::array<uint64_t, count> values{};
};

}  // namespace timeloom::symbols
