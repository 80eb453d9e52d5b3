// Decides which stretches of time are kept: --delay, --duration and capture ranges.
// Probes always record, and the recorder leaves out what lies outside, so a window is exact in every thread.
#pragma once

#include <span>
#include <vector>

#include "record/options.h"

namespace timeloom::record {

class Capture {
 public:
  // The delay counts from `start`.
  explicit Capture(const CaptureOptions& options, trace::Nanos start = 0);
  // Keeps nothing.
  static Capture none() { return Capture({}, trace::time_limit); }

  const CaptureOptions& options() const { return options_; }
  // Nothing is kept after this time, and the program runs on.
  void close(trace::Nanos time);

  // Some thread entered or left the trigger range. A window lasts until all that entered have left.
  void enter(trace::Nanos time);
  void leave(trace::Nanos time);

  // The quick test. If it fails, overlapping() has the answer.
  bool holds(trace::Nanos start, trace::Nanos end) const { return start >= last_.start && end <= last_.end; }
  trace::Interval current() const { return last_; }
  std::span<const trace::Interval> overlapping(trace::Interval time) const;

  // The number of the window that is open, from 1, or 0.
  size_t open_window() const { return is_open_ ? windows_.size() : 0; }
  bool was_triggered() const { return was_triggered_; }

  // When there will be nothing more to record. time_limit while that is not known.
  trace::Nanos end() const { return end_; }
  bool was_ended_by_range() const { return ended_by_range_; }
  // Whether the program is then ended, as --kill says.
  bool shuts_down() const { return !was_closed_ && (!ended_by_range_ || options_.shuts_down); }

 private:
  void open(trace::Nanos time);

  CaptureOptions options_;
  std::vector<trace::Interval> windows_;
  trace::Interval last_ = trace::Interval::nothing();
  trace::Nanos end_ = trace::time_limit;
  uint64_t inside_ = 0;
  bool is_open_ = false;
  bool was_triggered_ = false;
  bool ended_by_range_ = false;
  bool was_closed_ = false;
};

}  // namespace timeloom::record
