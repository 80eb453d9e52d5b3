// Finds the threads that have been waiting for a while, and where. /proc says that without disturbing them.
#pragma once

#include <map>

#include "record/census.h"

namespace timeloom::record {

class WaitingThreads {
 public:
  // The registers have only the stack pointer and the instruction pointer.
  using Visit = std::function<void(const Who&, const wire::cpu::Registers&)>;

  // A thread that goes on waiting is visited again after `repeat`.
  explicit WaitingThreads(trace::Nanos repeat) : repeat_(repeat) {}

  // Visits those that have not run since the last call or, with `wants_all`, that do not run now.
  // False if that is not allowed for some.
  bool look(const std::vector<pid_t>& pids, trace::Nanos now, bool wants_all, const Visit& visit);

 private:
  struct Seen {
    // Changes whenever it runs.
    std::string progress;
    trace::Nanos visited_at = -trace::time_limit;
  };

  trace::Nanos repeat_;
  std::map<pid_t, Seen> threads_;
};

}  // namespace timeloom::record
