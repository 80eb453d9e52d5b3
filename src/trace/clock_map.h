#pragma once

#include <span>
#include <vector>

#include "trace/model.h"

namespace timeloom::trace {

// Maps a device's or another host's times to the trace's clock, along straight lines between pairs of
// readings. The result never runs backwards.
class ClockMap {
 public:
  // Ignores a pair that is not later than the last on both clocks.
  void add(ClockPair pair);

  // Before the first pair and after the last, the mean rate of all the pairs applies.
  Nanos map(Nanos own) const;

  void keep_last(size_t count);

  std::span<const ClockPair> pairs() const { return pairs_; }

 private:
  std::vector<ClockPair> pairs_;
};

}  // namespace timeloom::trace
