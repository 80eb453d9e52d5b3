#include "record/capture.h"

#include <algorithm>

namespace timeloom::record {

using trace::Interval;
using trace::Nanos;

Capture::Capture(const CaptureOptions& options, Nanos start) : options_(options) {
  options_.delay = std::min(start + options.delay, trace::time_limit);
  if (options.trigger == CaptureOptions::Trigger::none) open(options_.delay);
}

void Capture::close(Nanos time) {
  if (time >= end_) return;
  end_ = time;
  was_closed_ = true;
  is_open_ = false;
  std::erase_if(windows_, [time](const Interval& window) { return window.start > time; });
  if (!windows_.empty()) windows_.back().end = std::min(windows_.back().end, time);
  last_ = windows_.empty() ? Interval::nothing() : windows_.back();
}

void Capture::open(Nanos time) {
  if (windows_.empty() && options_.duration) end_ = std::min(time + *options_.duration, trace::time_limit);
  // Messages from different threads may arrive slightly out of order.
  last_ = {windows_.empty() ? time : std::max(time, last_.end + 1), end_};
  windows_.push_back(last_);
  is_open_ = true;
}

void Capture::enter(Nanos time) {
  ++inside_;
  was_triggered_ = true;
  if (!is_open_ && !ended_by_range_ && time >= options_.delay && time < end_) open(time);
}

void Capture::leave(Nanos time) {
  if (inside_ > 0) --inside_;
  if (inside_ > 0 || !is_open_ || !options_.closes || time >= end_) return;
  is_open_ = false;
  last_.end = std::max(time, last_.start);
  windows_.back() = last_;
  if (windows_.size() == options_.max_windows) {
    end_ = last_.end;
    ended_by_range_ = true;
  }
}

std::span<const Interval> Capture::overlapping(Interval time) const {
  const auto first = std::ranges::lower_bound(windows_, time.start, {}, &Interval::end);
  return {first, std::ranges::upper_bound(first, windows_.end(), time.end, {}, &Interval::start)};
}

}  // namespace timeloom::record
