// Matches a process's device records with their calls as they stream by, in either order and in bounded
// memory.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "trace/model.h"

namespace timeloom::record {

class Launches {
 public:
  // Gets the start of the call, or nothing if that never came.
  using Waiter = std::function<void(std::optional<trace::Nanos>)>;

  void add_call(uint32_t correlation, trace::Nanos start);
  std::optional<trace::Nanos> start_of(uint32_t correlation) const;

  // For a call that start_of() does not know yet.
  void wait_for(uint32_t correlation, Waiter waiter);
  void give_up_waiting();

 private:
  struct Call {
    trace::Nanos start = 0;
    uint32_t correlation = 0;
  };
  // Far more than a driver queues.
  static constexpr size_t remembered = size_t{1} << 17;

  std::vector<Call> calls_ = std::vector<Call>(remembered);
  std::unordered_multimap<uint32_t, Waiter> waiters_;
};

// A vendor maps device times onto the host's clock with some error, so work can seem to start before its
// launch. This finds, for each stretch of about 134 ms, the least shift that prevents it. Readers apply it.
class ClockCorrection {
 public:
  // Beyond it, the call is another with the same id.
  static constexpr trace::Nanos largest = 100'000'000;

  void need(trace::Nanos time, trace::Nanos shift);

  // The new pairs that no work from after `settled` can change. Between stretches with a shift they have
  // none.
  std::vector<trace::ClockPair> take(trace::Nanos settled);

 private:
  static constexpr int stretch_bits = 27;

  trace::Nanos shift_of(int64_t stretch) const;

  std::map<int64_t, trace::Nanos> shifts_;
  int64_t last_edge_ = INT64_MIN;
};

}  // namespace timeloom::record
