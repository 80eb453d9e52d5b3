// The processes that the collector has seen, each with what its stacks are unwound by.
#pragma once

#include "record/cpu/stack_builder.h"

namespace timeloom::record {

struct SeenProcess : ObservedProcess {
  bool is_of_job = true;
  bool was_gone = false;
  trace::Nanos maps_are_old_at = 0;

  bool is_in(CpuOptions::Scope scope) const;
  void read_maps(trace::Nanos time);
};

class SeenProcesses {
 public:
  // `out` gets the names of those from outside the job.
  SeenProcesses(bool is_system_wide, Observations& out) : is_system_wide_(is_system_wide), out_(out) {}

  SeenProcess& operator[](pid_t pid);
  bool any_runs_python() const;
  void read_known_maps_again(trace::Nanos time);
  // Those that were gone at the last call too, since a probe's stacks may come a while after its process.
  std::vector<pid_t> forget_the_dead();

 private:
  bool is_system_wide_;
  Observations& out_;
  std::unordered_map<pid_t, SeenProcess> processes_;
};

}  // namespace timeloom::record
