#include "record/tick_clock.h"

#include <algorithm>

#include "record/proc.h"

namespace timeloom::record {
namespace {

// Well over the error of one reading, so that noise does not bend the line. But CUPTI reads CLOCK_MONOTONIC
// itself, and a call that it times must stay inside the range around it.
constexpr trace::Nanos tolerance = 80;
constexpr size_t most_pieces = size_t{1} << 17;
constexpr trace::Nanos calibration = 300'000;

}  // namespace

// Linux uses the TSC as its own clock only while both hold.
bool cycle_counter_is_trusted() {
  return wire::has_cycle_counter &&
         read_line("/sys/devices/system/clocksource/clocksource0/current_clocksource") == "tsc";
}

TickLine::TickLine(ClockReading first, ClockReading second)
    : current_{first, rate_between(first, second)}, horizon_(second.ticks) {}

uint64_t TickLine::rate_between(ClockReading from, ClockReading to) {
  const auto nanos = static_cast<uint64_t>(std::max<trace::Nanos>(to.nanos - from.nanos, 0));
  return static_cast<uint64_t>((Uint128{nanos} << 40) / std::max<uint64_t>(to.ticks - from.ticks, 1));
}

void TickLine::add(ClockReading reading) {
  if (reading.ticks <= horizon_) return;
  const ClockReading fixed = {horizon_, current_.at(horizon_)};
  // Over a short stretch, making up the error would distort the spans in it. It can wait for a later reading.
  const trace::Nanos error = std::abs(current_.at(reading.ticks) - reading.nanos);
  const trace::Nanos stretch = reading.nanos - fixed.nanos;
  if (error > tolerance && stretch > std::min<trace::Nanos>(1000 * error, 500'000)) {
    const Piece correction = {fixed, rate_between(fixed, reading)};
    const uint64_t steady_rate = rate_between(current_.start, reading);
    earlier_.push_back(current_);
    earlier_.push_back(correction);
    current_ = {{reading.ticks, correction.at(reading.ticks)}, steady_rate};
    if (earlier_.size() >= most_pieces) join_oldest();
  }
  horizon_ = reading.ticks;
}

void TickLine::join_oldest() {
  constexpr size_t quarter = most_pieces / 4;
  for (size_t i = 0; i < quarter; ++i) {
    earlier_[i] = {earlier_[2 * i].start, rate_between(earlier_[2 * i].start, earlier_[2 * i + 2].start)};
  }
  earlier_.erase(earlier_.begin() + quarter, earlier_.begin() + 2 * quarter);
}

trace::Nanos TickLine::in_the_past(uint64_t ticks) const {
  const auto after =
      std::ranges::upper_bound(earlier_, ticks, {}, [](const Piece& piece) { return piece.start.ticks; });
  return after == earlier_.begin() ? 0 : (after - 1)->at(ticks);
}

uint64_t TickLine::ticks_in(trace::Nanos length) const {
  if (length <= 0) return 0;
  const Uint128 ticks =
      (Uint128{static_cast<uint64_t>(length + 1)} << 40) / std::max<uint64_t>(current_.rate, 1);
  return static_cast<uint64_t>(std::min<Uint128>(ticks + ticks / 1000 + 1, UINT64_MAX));
}

TickClock::TickClock(bool use_cycles)
    : use_cycles_(use_cycles), origin_(static_cast<int64_t>(wire::monotonic_ns())), line_(calibrate()) {}

ClockReading TickClock::read() const {
  if (!use_cycles_) {
    const trace::Nanos nanos = now();
    return {static_cast<uint64_t>(nanos + origin_), nanos};
  }
  // The quickest of a few tries had no interrupt in it.
  ClockReading best;
  uint64_t shortest = UINT64_MAX;
  for (int i = 0; i < 4; ++i) {
    const auto before = static_cast<uint64_t>(wire::cycle_counter());
    const trace::Nanos nanos = now();
    const uint64_t length = static_cast<uint64_t>(wire::cycle_counter()) - before;
    if (length < shortest) best = {before + length / 2, nanos};
    shortest = std::min(shortest, length);
  }
  return best;
}

TickLine TickClock::calibrate() const {
  const ClockReading first = read();
  while (now() < first.nanos + calibration) {
  }
  return {first, read()};
}

}  // namespace timeloom::record
