#include "record/gpu/record_checks.h"

namespace timeloom::record {
namespace {

using trace::Interval;
using trace::Nanos;

// Another clock, such as the time of day or the CPU's counter, is further off than this.
constexpr Nanos most_early = 1'000'000'000;
constexpr Nanos most_late = 3'600'000'000'000;

trace::Diagnostic describe_for_cuda(RecordChecks::Flaw flaw) {
  switch (flaw) {
    case RecordChecks::untimed:
      return {
          "gpu_untimed",
          "GPU operations and calls with no times, which are left out: {count}. They had not finished when "
          "the program or the capture ended, or the GPU had no memory left for CUPTI. Synchronise before "
          "the end.",
          "cuda"};
    case RecordChecks::reversed:
      return {
          "gpu_reversed",
          "CUDA records that end before they start, which are left out: {count}. Try a CUPTI that matches "
          "the driver.",
          "cuda"};
    case RecordChecks::foreign_clock:
      return {
          "gpu_foreign_clock",
          "CUDA records whose times are on another clock, which are left out: {count}. Another tool in the "
          "program, such as torch.profiler, has changed CUPTI's. Switch it off.",
          "cuda"};
    case RecordChecks::repeated:
      return {"gpu_repeated", "CUDA records that repeat another, which are left out: {count}.", "cuda",
              false};
    case RecordChecks::without_launch:
      return {
          "work_without_launch",
          "GPU operations with no launch call: {count}. They count in the GPU tables, but not in those of "
          "launches or ranges. The driver or the device launched them, or the call's record was lost.",
          "cuda", false};
    default:
      return {
          "gpu_clock_corrected",
          "GPU operations that CUPTI timed before their launch: {count}. The times of the GPU around them "
          "are shifted by the least that prevents it.",
          "", false};
  }
}

trace::Diagnostic describe_for_rocm(RecordChecks::Flaw flaw) {
  constexpr std::array<const char*, RecordChecks::flaw_count> messages = {
      "GPU operations with no times, which are left out: {count}. The GPU gave them none, or they had not "
      "finished when the program or the capture ended. For those, synchronise before the end.",
      "GPU operations that end before they start, which are left out: {count}. The GPU's timestamps are at "
      "fault, which a newer amdgpu driver or firmware may cure.",
      "GPU operations whose times lie far outside the run, which are left out: {count}. The GPU's clock is "
      "at fault, as after a reset of the device.",
      "GPU operations that repeat another, which are left out: {count}.",
      "GPU operations with no launch call: {count}. They count in the GPU tables, but not in those of "
      "launches or ranges. The call's record was lost.",
      "GPU operations that ROCm timed before their launch: {count}. The times of the GPU around them are "
      "shifted by the least that prevents it."};
  trace::Diagnostic diagnostic = describe_for_cuda(flaw);
  diagnostic.message = messages[flaw];
  if (!diagnostic.affects.empty()) diagnostic.affects = "hip";
  return diagnostic;
}

Nanos bounded(uint64_t time) { return static_cast<Nanos>(std::min<uint64_t>(time, trace::time_limit)); }

}  // namespace

void RecordChecks::add(const wire::gpu::ClockPair& pair) {
  clock_.add({bounded(pair.vendor), bounded(pair.monotonic)});
}

std::optional<Interval> RecordChecks::time_of(uint64_t start, uint64_t end, uint64_t identity) {
  const auto refuse = [this](Flaw flaw) {
    count(flaw, last_time_);
    return std::nullopt;
  };
  if (start == 0 || end == 0) return refuse(untimed);
  if (end < start) return refuse(reversed);
  const Nanos origin = recording_.clock.origin();
  const Interval time = {clock_.map(bounded(start)) - origin, clock_.map(bounded(end)) - origin};
  if (time.start < -most_early || time.end > recording_.clock.last_sync() + most_late) {
    return refuse(foreign_clock);
  }
  last_time_ = time;
  constexpr uint64_t mix = 0x9e3779b97f4a7c15;
  const uint64_t fingerprint = (((start * mix ^ end) * mix) ^ identity) * mix;
  if (std::exchange(fingerprints_[fingerprint >> 49], fingerprint) == fingerprint) return refuse(repeated);
  return time;
}

void RecordChecks::count(Flaw flaw, Interval time) {
  // What is left out has no place of its own, so it may belong to any window.
  const bool is_placed = flaw == without_launch || flaw == before_launch;
  if (recording_.capture.overlapping(is_placed ? time : Interval{}).empty()) return;
  ++tallies_[flaw].count;
  tallies_[flaw].time.include(time);
}

void RecordChecks::report() {
  for (size_t flaw = 0; flaw < tallies_.size(); ++flaw) {
    const Tally tally = std::exchange(tallies_[flaw], {});
    if (tally.count == 0) continue;
    trace::Diagnostic diagnostic =
        (is_of_cuda_ ? describe_for_cuda : describe_for_rocm)(static_cast<Flaw>(flaw));
    diagnostic.count = tally.count;
    diagnostic.time = tally.time;
    diagnostic.track = process_;
    recording_.report(diagnostic);
  }
}

}  // namespace timeloom::record
