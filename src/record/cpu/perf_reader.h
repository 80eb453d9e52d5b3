// Turns the records in the kernel's rings into samples, threads' states, and news of processes.
#pragma once

#include "record/cpu/perf_events.h"
#include "record/cpu/seen_processes.h"
#include "record/cpu/thread_states.h"

namespace timeloom::record {

class PerfReader {
 public:
  // What it shares with the collector.
  struct Parts {
    const CpuOptions& options;
    PerfEvents& events;
    SeenProcesses& processes;
    StackBuilder& builder;
    ThreadStates& states;
    Observations& out;
  };

  // `origin` is the trace's zero on the kernel's clock.
  PerfReader(Parts parts, int64_t origin) : with_(parts), origin_(origin) {}

  // All that caused a record from before the cutoff is in the rings by then, whichever CPU it happened on.
  void read_until(trace::Nanos cutoff);
  // Reports what was lost, and not yet told.
  void finish(trace::Nanos start, trace::Nanos end);

  bool was_idle() const { return records_.empty(); }
  // When a thread that runs Python will have its next sample.
  std::optional<trace::Nanos> python_due() const { return python_due_; }
  void expect_no_python() { python_due_.reset(); }

 private:
  void take(const PerfRecord& record);
  void take_sample(const PerfRecord& record, trace::Nanos time);
  void take_task(const PerfRecord& record, trace::Nanos time);
  void take_switch(const PerfRecord& record, trace::Nanos time) const;
  void take_loss(bool is_of_samples, uint64_t count, trace::Nanos time) const;
  trace::Nanos now() const { return static_cast<int64_t>(wire::monotonic_ns()) - origin_; }

  Parts with_;
  int64_t origin_;
  std::vector<PerfRecord> records_;
  // Of each thread, in these records.
  std::unordered_map<pid_t, int> samples_left_;
  std::optional<trace::Nanos> python_due_;
  uint64_t python_read_ = 0;
  uint64_t python_missed_ = 0;
};

}  // namespace timeloom::record
