// Samples processes that have neither perf events nor a probe, by stopping each running thread for a moment.
//
// A thread is traced only for that moment, so a debugger can still attach, and if we die the kernel lets it
// go. One thread must make all the calls, as it is the tracer.
#pragma once

#include <map>
#include <set>

#include "record/census.h"
#include "record/cpu/remote_memory.h"

namespace timeloom::record {

class Interrupter {
 public:
  struct Taken {
    Who who;
    uint32_t cpu;
    uint64_t cpu_ns;
    wire::cpu::Registers registers;
    std::string stack;
  };

  Interrupter() = default;
  Interrupter(const Interrupter&) = delete;
  Interrupter& operator=(const Interrupter&) = delete;
  ~Interrupter() { release_late(); }

  // One for each thread that runs now. It stands for the CPU time that the thread has had since its last.
  std::vector<Taken> sample(const std::vector<pid_t>& pids, trace::Nanos period);
  bool was_refused() const { return was_refused_; }

 private:
  bool take(Taken& taken);
  // False if it has not stopped yet.
  bool release(pid_t tid, Taken* taken);
  void release_late();

  RemoteMemory memory_;
  std::map<pid_t, uint64_t> cpu_ns_;
  // Those that went into a wait that cannot be interrupted.
  std::set<pid_t> late_;
  bool was_refused_ = false;
};

}  // namespace timeloom::record
