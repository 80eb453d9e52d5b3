#pragma once

#include <algorithm>

#include "trace/model.h"

namespace timeloom::report {

// The length of a union of intervals that come by rising start.
struct Union {
  trace::Nanos length = 0;
  trace::Nanos end = -trace::time_limit;

  void add(trace::Interval time) {
    length += std::max<trace::Nanos>(time.end - std::max(time.start, end), 0);
    end = std::max(end, time.end);
  }
};

}  // namespace timeloom::report
