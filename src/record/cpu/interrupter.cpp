#include "record/cpu/interrupter.h"

#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/format.h"
#include "record/cpu/cpu_registers.h"
#include "record/proc.h"
#include "symbols/registers.h"

namespace timeloom::record {

std::vector<Interrupter::Taken> Interrupter::sample(const std::vector<pid_t>& pids, trace::Nanos period) {
  release_late();
  std::vector<Taken> all;
  const std::map<pid_t, uint64_t> before = std::exchange(cpu_ns_, {});
  for (const pid_t pid : pids) {
    for (const pid_t tid : threads_of(pid)) {
      const std::optional<ThreadStatus> status = thread_status(pid, tid);
      const auto known = before.find(tid);
      if (known != before.end()) cpu_ns_.insert(*known);
      if (!status || !status->is_running || late_.contains(tid)) continue;
      const uint64_t total =
          number_after(read_line(text("/proc/{}/task/{}/schedstat", pid, tid)), "").value_or(0);
      const bool is_measured = known != before.end() && total != 0;
      Taken taken = {{pid, tid},
                     status->cpu,
                     is_measured ? total - std::min(total, known->second) : static_cast<uint64_t>(period)};
      if (taken.cpu_ns == 0 || !take(taken)) continue;
      cpu_ns_[tid] = total;
      all.push_back(std::move(taken));
    }
  }
  return all;
}

bool Interrupter::take(Taken& taken) {
  constexpr uint64_t patience_ns = 20'000'000;
  const pid_t tid = taken.who.tid;
  if (ptrace(PTRACE_SEIZE, tid, nullptr, nullptr) != 0) {
    was_refused_ |= errno != ESRCH && thread_status(taken.who.pid, tid);
    return false;
  }
  ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr);
  for (const uint64_t deadline = wire::monotonic_ns() + patience_ns; !release(tid, &taken); usleep(10)) {
    if (wire::monotonic_ns() < deadline) continue;
    late_.insert(tid);
    return false;
  }
  return taken.registers[symbols::Registers::sp] != 0;
}

bool Interrupter::release(pid_t tid, Taken* taken) {
  int status = 0;
  const pid_t found = waitpid(tid, &status, WNOHANG | __WALL);
  if (found <= 0 || !WIFSTOPPED(status)) return found != 0;
  const bool is_for_us = status >> 16 == PTRACE_EVENT_STOP;
  if (taken != nullptr) {
    taken->registers = registers_of_stopped(tid);
    memory_.look_at(taken->who.pid);
    taken->stack = memory_.read_stack(taken->registers[symbols::Registers::sp]);
  }
  if (is_for_us && WSTOPSIG(status) == SIGTRAP) restart_interrupted_call(tid);
  // A signal that came first goes on to the thread.
  ptrace(PTRACE_DETACH, tid, nullptr, static_cast<intptr_t>(is_for_us ? 0 : WSTOPSIG(status)));
  return true;
}

void Interrupter::release_late() {
  std::erase_if(late_, [this](pid_t tid) { return release(tid, nullptr); });
}

}  // namespace timeloom::record
