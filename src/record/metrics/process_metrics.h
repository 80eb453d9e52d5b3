// What the job's processes and threads have used, from /proc.
#pragma once

#include "record/metrics/metric_value.h"

namespace timeloom::record {

// The metrics that count up from a process's start.
void add_usage(pid_t pid, trace::Nanos time, const wire::cpu::Usage& usage, MetricNews& news);

class ProcessMetrics {
 public:
  ProcessMetrics(bool wants_values, bool wants_times)
      : wants_values_(wants_values), wants_times_(wants_times) {}

  void read(const std::vector<pid_t>& pids, const std::function<trace::Nanos()>& now, MetricNews& news);

 private:
  struct Task {
    ThreadTimes times;
    double user = 0;
    double kernel = 0;
    uint64_t waits = 0;
    uint64_t preemptions = 0;
  };
  struct Process {
    trace::Nanos time = -1;
    uint64_t cpu_ns = 0;
    // Of the threads that have ended too.
    uint64_t waits = 0;
    uint64_t preemptions = 0;
    std::map<pid_t, Task> tasks;
  };

  void read_threads(pid_t pid, Process& process, const std::function<trace::Nanos()>& now,
                    MetricNews& news) const;
  static void read_process(pid_t pid, Process& process, trace::Nanos time, MetricNews& news);

  bool wants_values_;
  bool wants_times_;
  std::map<pid_t, Process> processes_;
};

}  // namespace timeloom::record
