#include "import/work_checks.h"

#include <set>

namespace timeloom::import {

using trace::TrackId;

void WorkChecks::add_call(TrackId thread, uint64_t correlation) {
  has_calls_ = true;
  if (correlation != 0) ends_.add({correlation, thread, false});
}

void WorkChecks::add_work(const trace::Event& work, uint64_t correlation) {
  ends_.add({correlation, work.track, true});
  work_.add({work.track, static_cast<uint32_t>(correlation), {work.start, work.end}});
}

uint64_t WorkChecks::count_without_launch(const trace::Writer& writer) {
  uint64_t count = 0;
  uint64_t correlation = 0;
  std::vector<TrackId> callers;
  ends_.for_each([&](const End& end) {
    if (std::exchange(correlation, end.correlation) != end.correlation) callers.clear();
    const trace::Track& track = writer.track(end.track);
    const bool is_known = std::ranges::count(callers, end.is_work ? track.owner : track.parent) > 0;
    if (!is_known) end.is_work ? void(++count) : callers.push_back(track.parent);
  });
  return count;
}

// Neighbours on a stream may overlap a little, and the kernels of one graph freely.
trace::Diagnostic WorkChecks::find_overruns() {
  constexpr trace::Nanos least_excess = 100'000;
  trace::Diagnostic found = {
      .name = "work_overruns",
      .message =
          "GPU operations that run far past the end of a later one on their stream: {count}. A stream runs "
          "in order, so the profiler's end time is likely wrong, and the GPU looks busier than it was. "
          "`-r diagnostics` gives the time, and `-r gpu_trace` the operations.",
      .affects = "cuda",
      .count = 0,
      .time = trace::Interval::nothing()};
  Work longest{};
  bool is_counted = false;
  work_.for_each([&](const Work& next) {
    if (next.queue != longest.queue || next.time.end >= longest.time.end) {
      longest = next;
      is_counted = false;
      return;
    }
    const trace::Nanos excess = longest.time.end - next.time.end;
    const bool is_far = excess > least_excess && excess > next.time.end - longest.time.start;
    const bool is_same_launch = next.correlation == longest.correlation && next.correlation != 0;
    if (!is_far || is_same_launch || std::exchange(is_counted, true)) return;
    ++found.count;
    found.time.include(longest.time);
  });
  return found;
}

std::vector<trace::Diagnostic> WorkChecks::findings(const trace::Writer& writer) {
  std::vector<trace::Diagnostic> all = {{"work_without_launch",
                                         "GPU operations with no launch call in the trace: {count}. They "
                                         "count in the GPU tables, but not in those "
                                         "of launches or ranges. It happens when a capture starts with work "
                                         "already queued, or leaves calls out.",
                                         "cuda", false, has_calls_ ? count_without_launch(writer) : 0},
                                        find_overruns()};
  std::erase_if(all, [](const trace::Diagnostic& found) { return found.count == 0; });
  return all;
}

}  // namespace timeloom::import
