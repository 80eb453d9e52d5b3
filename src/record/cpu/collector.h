// The thread that takes and unwinds stacks, which cannot wait for the recorder's main one.
#pragma once

#include <thread>

#include "record/cpu/interrupter.h"
#include "record/cpu/namer.h"
#include "record/cpu/perf_reader.h"
#include "record/cpu/waiting_threads.h"

namespace timeloom::record {

class Collector {
 public:
  // From a probe: a wire::cpu::Stack with all that follows it, or the text of its maps.
  struct Job {
    pid_t pid;
    trace::Nanos time;
    bool is_maps;
    std::string bytes;
  };

  struct Plan {
    std::vector<pid_t> pids;
    // False for a first process that has not yet called exec.
    bool are_running = false;
    bool samples_by_ptrace = false;
    // How often the stack of a thread that goes on waiting is taken again. 0 takes none unasked.
    trace::Nanos waiting_repeat = 0;
  };
  enum Look : uint8_t { nothing, waiting_stacks, stacks_and_states };

  // Throws system_error if there can be no thread.
  Collector(const Recording& recording, PerfEvents& events, Plan plan, Locations& locations, Namer& namer);
  Collector(const Collector&) = delete;
  Collector& operator=(const Collector&) = delete;
  // Hands all that is left to the namer.
  ~Collector();

  void hand_in(std::vector<Job> jobs);
  void set_living(std::vector<pid_t> pids);
  // For the threads that do not run. It is done before anything later than now is handed on.
  void ask_for(Look look);
  size_t bytes_waiting() const { return bytes_waiting_; }

 private:
  void run();
  void sleep();
  void pass(bool is_last, Interrupter& interrupter);
  void answer(const Job& job);
  void take_running_job();
  void take_waiting_stacks(const std::vector<pid_t>& pids, bool wants_all);
  void take_interrupted(Interrupter& interrupter, const std::vector<pid_t>& pids);
  void add_python_and_finish(Sample& sample);
  void forget_the_dead(trace::Nanos now);
  trace::Nanos now() const { return static_cast<int64_t>(wire::monotonic_ns()) - origin_; }

  const CpuOptions& options_;
  PerfEvents& events_;
  Plan plan_;
  int64_t origin_;
  Locations& locations_;
  Namer& namer_;
  StackBuilder builder_;
  ThreadStates states_;
  WaitingThreads waiting_;
  Observations out_;
  SeenProcesses processes_;
  PerfReader reader_;
  trace::Nanos started_at_;
  trace::Nanos next_look_ = 0;
  trace::Nanos next_interrupt_ = trace::time_limit;
  trace::Nanos next_burial_ = 0;

  Fd wake_;
  std::vector<pollfd> watched_;
  std::mutex mutex_;
  std::vector<Job> jobs_;
  std::vector<pid_t> living_;
  std::atomic<Look> asked_for_ = nothing;
  std::atomic<size_t> bytes_waiting_ = 0;
  std::atomic<bool> must_stop_ = false;
  std::thread thread_;
};

}  // namespace timeloom::record
