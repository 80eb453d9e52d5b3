// The probes' code for one CPU that has to do with stacks.
#pragma once

#include <ucontext.h>

#include "wire/cpu.h"

namespace timeloom::probe {

inline constexpr size_t stack_pointer = 7;

#if defined(__x86_64__)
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
#elif defined(__aarch64__)
// The frame pointer, the stack pointer and the address take the places of x86-64's.
__attribute__((always_inline)) inline void read_registers(wire::cpu::Registers& into) {
  __asm__ volatile("str x29, [%0, 48]\n mov x9, sp\n str x9, [%0, 56]\n adr x9, .\n str x9, [%0, 128]"
                   :
                   : "r"(into.data())
                   : "x9", "memory");
}

inline wire::cpu::Registers registers_of(const ucontext_t& context) {
  const mcontext_t& given = context.uc_mcontext;
  wire::cpu::Registers registers{};
  registers[stack_pointer - 1] = given.regs[29];
  registers[stack_pointer] = given.sp;
  registers.back() = given.pc;
  return registers;
}
#else
#error "Add this CPU's registers here."
#endif

}  // namespace timeloom::probe
