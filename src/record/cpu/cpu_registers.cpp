#include "record/cpu/cpu_registers.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>

#include <algorithm>
#include <cerrno>

#include "symbols/registers.h"

namespace timeloom::record {
namespace {

// One of a 32-bit program is shorter.
bool transfer(__ptrace_request request, pid_t tid, user_regs_struct& registers) {
  iovec part = {&registers, sizeof registers};
  return ptrace(request, tid, NT_PRSTATUS, &part) == 0 && part.iov_len == sizeof registers;
}

}  // namespace

#if defined(__x86_64__)

uint64_t sampled_register_mask() { return 0xff01ff; }

std::span<const uint8_t> sampled_register_places() {
  static constexpr std::array<uint8_t, 17> places = {0, 3, 2,  1,  4,  5,  6,  7, 16,
                                                     8, 9, 10, 11, 12, 13, 14, 15};
  return places;
}

wire::cpu::Registers registers_of_stopped(pid_t tid) {
  user_regs_struct r{};
  if (!transfer(PTRACE_GETREGSET, tid, r)) return {};
  return {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
          r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip};
}

void restart_interrupted_call(pid_t tid) {
  // The kernel's own code for "again, unless a handler runs".
  constexpr int64_t restart_if_no_handler = -514;
  // These two have done their work even if they fail so.
  constexpr std::array<int64_t, 2> done = {SYS_close, SYS_connect};
  user_regs_struct registers{};
  if (!transfer(PTRACE_GETREGSET, tid, registers)) return;
  const auto call = static_cast<int64_t>(registers.orig_rax);
  if (call < 0 || static_cast<int64_t>(registers.rax) != -EINTR || std::ranges::count(done, call) > 0) return;
  registers.rax = static_cast<uint64_t>(restart_if_no_handler);
  transfer(PTRACE_SETREGSET, tid, registers);
}

#elif defined(__aarch64__)

using symbols::Registers;

// Stacks follow the frame pointer, x29.
uint64_t sampled_register_mask() { return uint64_t{1} << 29 | uint64_t{3} << 31; }

std::span<const uint8_t> sampled_register_places() {
  static constexpr std::array<uint8_t, 3> places = {Registers::bp, Registers::sp, Registers::ip};
  return places;
}

wire::cpu::Registers registers_of_stopped(pid_t tid) {
  user_regs_struct given{};
  wire::cpu::Registers registers{};
  if (!transfer(PTRACE_GETREGSET, tid, given)) return registers;
  registers[Registers::bp] = given.regs[29];
  registers[Registers::sp] = given.sp;
  registers[Registers::ip] = given.pc;
  return registers;
}

// The result has taken the place of the first argument by now.
void restart_interrupted_call(pid_t /*tid*/) {}

#else
#error "Add this CPU's registers here."
#endif

}  // namespace timeloom::record
