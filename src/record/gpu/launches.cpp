#include "record/gpu/launches.h"

#include <algorithm>

namespace timeloom::record {

using trace::Nanos;

void Launches::add_call(uint32_t correlation, Nanos start) {
  if (correlation == 0) return;
  Call& call = calls_[correlation % remembered];
  // A call of the driver inside one of the runtime shares its id.
  if (call.correlation != correlation || start < call.start ||
      start - call.start > ClockCorrection::largest) {
    call = {start, correlation};
  }
  while (!waiters_.empty()) {
    const auto waiter = waiters_.extract(correlation);
    if (!waiter) break;
    waiter.mapped()(start);
  }
}

std::optional<Nanos> Launches::start_of(uint32_t correlation) const {
  const Call& call = calls_[correlation % remembered];
  return call.correlation == correlation && correlation != 0 ? std::optional(call.start) : std::nullopt;
}

void Launches::wait_for(uint32_t correlation, Waiter waiter) {
  if (waiters_.size() == remembered) give_up_waiting();
  waiters_.emplace(correlation, std::move(waiter));
}

void Launches::give_up_waiting() {
  for (const auto& [correlation, waiter] : std::exchange(waiters_, {})) waiter(std::nullopt);
}

void ClockCorrection::need(Nanos time, Nanos shift) {
  Nanos& known = shifts_[time >> stretch_bits];
  known = std::max(known, shift);
}

Nanos ClockCorrection::shift_of(int64_t stretch) const {
  const auto found = shifts_.find(stretch);
  return found != shifts_.end() ? found->second : 0;
}

// Each edge gets the larger shift of the stretches on its two sides, so the line between two is never too
// low.
std::vector<trace::ClockPair> ClockCorrection::take(Nanos settled) {
  std::vector<trace::ClockPair> pairs;
  for (const auto& [stretch, shift] : shifts_) {
    for (int64_t edge = std::max(stretch - 1, last_edge_ + 1); edge <= stretch + 2; ++edge) {
      // A later stretch may yet need the edge before it.
      if (edge + 1 >= settled >> stretch_bits) break;
      const Nanos time = edge * (Nanos{1} << stretch_bits);
      pairs.push_back({time, time + std::max(shift_of(edge - 1), shift_of(edge))});
      last_edge_ = edge;
    }
  }
  std::erase_if(shifts_, [this](const auto& entry) { return entry.first + 2 <= last_edge_; });
  return pairs;
}

}  // namespace timeloom::record
