#include "record/portable/device_clock.h"

#include <algorithm>
#include <cmath>

namespace timeloom::record {
namespace {

using trace::Nanos;

// How much a crystal's rate may change with its temperature.
constexpr double wander = 5e-6;
constexpr double longest_baseline = 60e9;
// After so many, the readings are taken to be of another clock than the work's.
constexpr int most_misfits = 3;

double real(Nanos time) { return static_cast<double>(time); }

}  // namespace

Nanos DeviceClock::Placement::at(uint64_t value) const {
  const uint64_t length = (end - start) & mask;
  const uint64_t distance = (value - start) & mask;
  if (distance >= length) return distance - length > (mask - length) / 2 ? time.start : time.end;
  return time.start + std::llround(real(time.end - time.start) * static_cast<double>(distance) /
                                   static_cast<double>(length));
}

DeviceClock::DeviceClock(double tick_ns, uint32_t bits)
    : mask_(bits >= 8 && bits < 64 ? (uint64_t{1} << bits) - 1 : UINT64_MAX),
      rate_(tick_ns > 1e-6 && tick_ns < 1e9 ? tick_ns : 1) {}

double DeviceClock::ticks_to(uint64_t value, double near) const {
  const uint64_t distance = (value - value_.value_or(0)) & mask_;
  if (mask_ == UINT64_MAX) return static_cast<double>(static_cast<int64_t>(distance));
  const double wrap = static_cast<double>(mask_) + 1;
  const auto ticks = static_cast<double>(distance);
  return ticks + wrap * std::round(((near - middle()) / rate_ - ticks) / wrap);
}

void DeviceClock::restart(uint64_t value, double low, double high) {
  value_ = value;
  low_ = low;
  high_ = high;
  anchor_time_ = middle();
  anchor_width_ = high - low;
  ticks_from_anchor_ = 0;
}

void DeviceClock::fit_rate(double ticks, double middle, double width) {
  ticks_from_anchor_ += ticks;
  const double baseline = middle - anchor_time_;
  if (const double error = (width + anchor_width_) / 2 / baseline;
      baseline > 0 && ticks_from_anchor_ > 0 && error <= rate_error_) {
    rate_ = baseline / ticks_from_anchor_;
    rate_error_ = error;
  }
  if (baseline > longest_baseline || width < anchor_width_ / 4) {
    anchor_time_ = middle;
    anchor_width_ = width;
    ticks_from_anchor_ = 0;
    rate_error_ = std::max(rate_error_, wander);
  }
}

void DeviceClock::add_reading(uint64_t value, trace::Interval time) {
  if (misfits_ >= most_misfits || time.empty()) return;
  // It may have shown that value for a tick.
  const double low = real(time.start) - rate_;
  const double high = real(time.end);
  const double ticks = ticks_to(value, (low + high) / 2);
  const double moved = ticks * rate_;
  const double slack = std::abs(moved) * (rate_error_ + wander);
  const double least = std::max(low_ + moved - slack, low);
  const double most = std::min(high_ + moved + slack, high);
  // No drift explains so much. The device has slept, or was reset.
  if (!std::exchange(is_calibrated_, true) || least - most > 1e6 + 0.1 * std::abs(moved)) {
    restart(value, low, high);
  } else {
    if (least > most) {
      rate_error_ = std::min(rate_error_ + (least - most) / std::max(std::abs(moved), 1.0), 0.1);
    }
    value_ = value;
    low_ = least <= most ? least : low;
    high_ = least <= most ? most : high;
    fit_rate(ticks, (low + high) / 2, high - low);
  }
  widths_ += high_ - low_;
  ++readings_;
}

std::optional<DeviceClock::Placement> DeviceClock::place(uint64_t start, uint64_t end,
                                                         trace::Interval bounds) {
  const double room = real(bounds.end - bounds.start);
  double length = static_cast<double>((end - start) & mask_) * rate_;
  if (bounds.empty() || length > 1.05 * room + 2 * rate_ + 1e5) return std::nullopt;
  length = std::min(length, room);
  if (!value_) restart(start, real(bounds.start), real(bounds.start));
  // It is taken to start within three quarters of a wrap from its launch.
  const double moved = rate_ * ticks_to(start, real(bounds.start) + rate_ * static_cast<double>(mask_ >> 2));
  const double expected = middle() + moved;
  const double begin =
      std::clamp(expected, real(bounds.start), std::max(real(bounds.end) - length, real(bounds.start)));
  if (is_calibrated_) {
    const bool fits =
        std::abs(begin - expected) <= 2e6 + high_ - low_ + std::abs(moved) * (rate_error_ + 0.02);
    misfits_ = fits ? 0 : misfits_ + 1;
    is_calibrated_ = misfits_ < most_misfits;
    if (!fits && is_calibrated_) return std::nullopt;
  }
  if (!is_calibrated_) restart(start, begin, begin);
  const Nanos first = std::max<Nanos>(std::llround(begin), bounds.start);
  return Placement{{first, first + std::llround(length)}, start, end, mask_};
}

}  // namespace timeloom::record
