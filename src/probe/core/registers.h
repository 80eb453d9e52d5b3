// The probes' code for one CPU that has to do with stacks.
#pragma once

#include <ucontext.h>

#include "wire/cpu.h"

namespace timeloom::probe {

#if defined(__x86_64__)
inline constexpr size_t stack_pointer = 7;

// Those that an unwinder needs at this place in the caller.
__attribute__((always_inline)) inline void read_registers(wire::cpu::Registers& into) {
  __asm__ volatile(
      "mov %%rbx, 24(%0)\n mov %%rbp, 48(%0)\n mov %%rsp, 56(%0)\n lea 0(%%rip), %%rax\n mov %%rax, 128(%0)"
      :
      : "D"(into.data())
      : "rax", "memory");
}

inline wire::cpu::Registers registers_of(const ucontext_t& context) {
  static constexpr std::array order = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                       REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                       REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
  wire::cpu::Registers registers{};
  for (size_t i = 0; i < order.size(); ++i) {
    registers[i] = static_cast<uint64_t>(context.uc_mcontext.gregs[order[i]]);
  }
  return registers;
}
#else
// Stacks then have only their Python frames.
inline constexpr size_t stack_pointer = 0;
inline void read_registers(wire::cpu::Registers& /*unused*/) {}
inline wire::cpu::Registers registers_of(const ucontext_t& /*unused*/) { return {}; }
#endif

}  // namespace timeloom::probe
