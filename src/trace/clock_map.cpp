#include "trace/clock_map.h"

#include <algorithm>

#include "base/bytes.h"

namespace timeloom::trace {

void ClockMap::add(ClockPair pair) {
  if (pairs_.empty() || (pair.own > pairs_.back().own && pair.trace > pairs_.back().trace)) {
    pairs_.push_back(pair);
  }
}

void ClockMap::keep_last(size_t count) {
  pairs_.erase(pairs_.begin(), pairs_.end() - static_cast<ptrdiff_t>(std::min(count, pairs_.size())));
}

Nanos ClockMap::map(Nanos own) const {
  if (pairs_.empty()) return own;
  const auto after = std::ranges::upper_bound(pairs_, own, {}, &ClockPair::own);
  const bool inside = after != pairs_.begin() && after != pairs_.end();
  const ClockPair& anchor = after == pairs_.begin() ? *after : *(after - 1);
  const ClockPair& from = inside ? anchor : pairs_.front();
  const ClockPair& to = inside ? *after : pairs_.back();
  Int128 distance = own - anchor.own;
  if (to.own != from.own) distance = distance * (to.trace - from.trace) / (to.own - from.own);
  return static_cast<Nanos>(std::clamp<Int128>(anchor.trace + distance, -time_limit, time_limit));
}

}  // namespace timeloom::trace
