#include "import/builder.h"

#include <algorithm>
#include <bit>

#include "base/format.h"
#include "trace/standard_types.h"

namespace timeloom::import {
namespace {

using trace::Nanos;

// A clock that is at less than this at the first event started with the recording.
constexpr Nanos latest_own_start = 60'000'000'000;
// Input that is wrong in more ways than this is not helped by more messages.
constexpr size_t most_messages = 1000;

}  // namespace

Builder::Builder(std::string name, trace::Writer::Sink sink)
    : name_(std::move(name)),
      writer_(std::move(sink), {}, {.segment_events = size_t{1} << 18, .effort = trace::Effort::least}),
      tracks_(writer_) {
  run_.set("writer", "timeloom " TIMELOOM_VERSION);
}

Builder::Check Builder::check_of(trace::TypeId type) {
  if (number(type) >= checks_by_type_.size()) checks_by_type_.resize(number(type) + 1);
  Check& check = checks_by_type_[number(type)];
  if (check != Check::unknown) return check;
  if (trace::is_device_work(writer_.type(type))) return check = Check::work;
  return check = trace::is_launch_call(writer_.type(type)) ? Check::call : Check::none;
}

// It remembers up to the last half million.
bool Builder::is_repeat(uint64_t fingerprint) {
  constexpr size_t most_slots = size_t{1} << 20;
  if (fingerprint_count_ * 2 == fingerprints_.size()) {
    const std::vector<uint64_t> before = std::exchange(fingerprints_, {});
    fingerprints_.resize(std::clamp<size_t>(before.size() * 16, 256, most_slots));
    fingerprint_count_ = 0;
    for (size_t i = 0; i < before.size() && before.size() < most_slots; ++i) {
      if (before[i] != 0) is_repeat(before[i]);
    }
  }
  for (size_t at = fingerprint >> 44;; ++at) {
    uint64_t& slot = fingerprints_[at & (fingerprints_.size() - 1)];
    if (slot == fingerprint) return true;
    if (slot != 0) continue;
    slot = fingerprint;
    ++fingerprint_count_;
    return false;
  }
}

bool Builder::is_sound(const trace::Event& event, Check check, uint64_t correlation) {
  const auto is_time = [](Nanos time) { return time >= -trace::time_limit && time <= trace::time_limit; };
  const bool is_far_before = event.start == 0 && !time_.empty() && time_.start > latest_own_start;
  const bool was_never_timed = check != Check::none && event.start == 0 && event.end == 0;
  uint64_t* flaw = nullptr;
  if (!is_time(event.start) || !is_time(event.end) || is_far_before || was_never_timed) {
    flaw = &untimed_;
  } else if (event.end < event.start) {
    flaw = &reversed_;
  } else if (correlation != 0 && event.end > event.start) {
    uint64_t fingerprint = uint64_t{number(event.track)} << 32 | writer_.text(event.name).size();
    for (const uint64_t part :
         {static_cast<uint64_t>(event.start), static_cast<uint64_t>(event.end), correlation}) {
      fingerprint = (std::rotl(fingerprint * 0x9e3779b97f4a7c15, 29) ^ part) * 0x9e3779b97f4a7c15;
    }
    if (is_repeat(fingerprint | 1)) flaw = &repeated_;
  }
  if (flaw != nullptr) ++*flaw;
  return flaw == nullptr;
}

void Builder::add(trace::TypeId type, const trace::Event& event, const uint64_t* values) {
  const Check check = check_of(type);
  const uint64_t correlation = check != Check::none ? values[0] : 0;
  if (!is_sound(event, check, correlation)) return;
  if (check == Check::call) checks_.add_call(event.track, correlation);
  if (check == Check::work) checks_.add_work(event, correlation);
  time_.include({event.start, event.end});
  writer_.add(type, event, values);
}

void Builder::add_metric(trace::TrackId track, std::string_view name, std::string_view unit, Nanos time,
                         double value) {
  auto type = metric_types_.find(unit);
  if (type == metric_types_.end()) {
    type =
        metric_types_.emplace(unit, writer_.declare(trace::metric_type("import", std::string(unit)))).first;
  }
  add(type->second, {track, time, time, writer_.intern(name)}, {std::bit_cast<uint64_t>(value)});
}

void Builder::report(const trace::Diagnostic& diagnostic) {
  if (diagnostic.count > 0 && diagnostics_.size() < 2 * most_messages) {
    merge_diagnostic(diagnostics_, diagnostic);
  }
}

void Builder::skip(std::string_view what, uint64_t count) {
  auto found = skipped_.find(what);
  if (found == skipped_.end()) {
    found = skipped_.emplace(skipped_.size() < most_messages / 10 ? what : "Other records", 0).first;
  }
  found->second += count;
}

trace::Imported Builder::finish() {
  tracks_.finish(run_.integer("rank"));
  for (const trace::Diagnostic& found : checks_.findings(writer_)) report(found);
  for (const auto& [name, what, count] : {std::tuple("untimed_records", "have no time", untimed_),
                                          {"reversed_records", "end before they start", reversed_},
                                          {"duplicate_records", "repeat another", repeated_}}) {
    report({name, text("Events of {} that {} and are left out: {{count}}.", name_, what), trace::all_sources,
            true, count});
  }
  for (const auto& [what, count] : skipped_) {
    report({"records_skipped", text("{}, which are not imported: {{count}}.", what), "", false, count});
  }

  if (time_.empty()) time_ = {0, 0};
  const Nanos zero = time_.start >= 0 && time_.start < latest_own_start ? 0 : time_.start;
  for (trace::Diagnostic& diagnostic : diagnostics_) {
    diagnostic.track = tracks_.host();
    // One with no place of its own is about all of the trace.
    if (diagnostic.time == trace::Interval{0, 0}) diagnostic.time = {zero, time_.end};
    write_diagnostic(writer_, diagnostic);
  }
  writer_.finish();
  if (const std::optional<int64_t> wall = run_.integer("wall_ns")) {
    run_.set("wall_ns", std::clamp(*wall, -trace::time_limit, trace::time_limit) + zero);
  } else if (zero != 0) {
    run_.set("source_ns", zero);
  }
  return {zero, run_};
}

}  // namespace timeloom::import
