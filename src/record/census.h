// Finds the tracks for what is seen from outside, which knows processes only by their pids and comes late.
#pragma once

#include <sys/types.h>

#include "record/threads.h"

namespace timeloom::record {

// A thread or, with no tid, a process, by the recorder's numbers.
struct Who {
  pid_t pid = 0;
  pid_t tid = 0;
  // Its last fork or exec, where that was seen.
  std::optional<trace::Nanos> since;
};

class Census {
 public:
  struct Program {
    std::shared_ptr<Threads> threads;
    // When its probe reported in, which is a moment after the fork or exec. Nothing if it has none.
    std::optional<trace::Nanos> reported_at;
    // Its own numbers for its threads are not ours if it is in another pid namespace.
    bool shares_pids = true;
    trace::Nanos end = trace::time_limit;
    std::map<pid_t, uint32_t> own_tids;
  };

  void add(pid_t pid, Program program) { programs_[pid].push_back(std::move(program)); }
  void end(pid_t pid, trace::TrackId track, trace::Nanos time);

  // Null while that program has not reported in.
  Program* find(const Who& who, trace::Nanos time);
  // Null if the thread cannot be told.
  static Thread* thread_of(Program& program, const Who& who);

  std::vector<pid_t> living() const;
  // Nothing more will come from before this time.
  void forget_before(trace::Nanos time);
  void clear() { programs_.clear(); }

  // Whether it is known to have started a program that has not reported in yet.
  std::function<bool(pid_t)> is_expected;

 private:
  std::map<pid_t, std::vector<Program>> programs_;
};

}  // namespace timeloom::record
