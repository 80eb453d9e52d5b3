// Puts a device's ticks on the trace's clock, through drift, wrapping and results that make no sense.
//
// Each reading bounds the line between the two clocks, and readings far apart give its rate. With none, the
// line moves by the least that keeps each piece of work between its launch and the time when it was seen to
// be over.
#pragma once

#include <optional>

#include "trace/model.h"

namespace timeloom::record {

class DeviceClock {
 public:
  // Where one piece of work lies, and with it all that was timed inside it.
  struct Placement {
    trace::Interval time;
    uint64_t start = 0;
    uint64_t end = 0;
    uint64_t mask = 0;

    trace::Nanos at(uint64_t value) const;
    // Whether the device says that it began after the other had ended.
    bool follows(const Placement& other) const { return ((start - other.end) & mask) <= mask / 2; }
  };

  DeviceClock(double tick_ns, uint32_t bits);

  // The clock showed `value` at some time in the interval.
  void add_reading(uint64_t value, trace::Interval time);
  // Nothing if it cannot have run within `bounds`.
  std::optional<Placement> place(uint64_t start, uint64_t end, trace::Interval bounds);

  bool is_calibrated() const { return is_calibrated_; }
  // The mean uncertainty of the line at its readings.
  trace::Nanos error() const {
    return readings_ > 0 ? static_cast<trace::Nanos>(widths_ / 2 / readings_) : 0;
  }

 private:
  // From `value_` to `value`, with the number of wraps that comes nearest to the time `near`.
  double ticks_to(uint64_t value, double near) const;
  void restart(uint64_t value, double low, double high);
  void fit_rate(double ticks, double middle, double width);
  double middle() const { return (low_ + high_) / 2; }

  uint64_t mask_;
  double rate_;  // nanoseconds for a tick
  double rate_error_ = 1e-3;

  // The line passes through `value_` between these times.
  std::optional<uint64_t> value_;
  double low_ = 0;
  double high_ = 0;

  // An early reading.
  double anchor_time_ = 0;
  double anchor_width_ = 0;
  double ticks_from_anchor_ = 0;

  bool is_calibrated_ = false;
  // Pieces of work in a row that the readings put in the wrong place.
  int misfits_ = 0;
  double widths_ = 0;
  double readings_ = 0;
};

}  // namespace timeloom::record
