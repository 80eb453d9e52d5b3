// The waits for each lock, with the threads that ended them. Python's GIL counts as a lock.
#pragma once

#include "report/query.h"

namespace timeloom::report {

// Waits for a lock or a condition, and the calls that end them.
bool is_about_locks(const trace::Type& type);

struct LockWaits {
  template <class Key>
  using Shares = std::map<Key, uint64_t>;

  trace::TrackId process{};
  uint64_t address = 0;
  bool is_gil = false;
  uint64_t count = 0;
  uint64_t total = 0;
  uint64_t longest = 0;
  // In nanoseconds of waiting. A wait is the doing of the thread whose unlock was the last before its end.
  Shares<trace::TrackId> waiters;
  Shares<trace::TrackId> wait_counts;
  Shares<trace::TrackId> holders;
  // The same, as far as those calls have a stack.
  Shares<trace::StackId> wait_stacks;
  Shares<trace::StackId> release_stacks;
};

// By falling total.
std::vector<LockWaits> find_lock_waits(Query& query);

}  // namespace timeloom::report
