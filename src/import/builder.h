// The trace that an importer makes, with the checks that every format needs.
#pragma once

#include "import/tracks.h"
#include "import/work_checks.h"
#include "trace/run.h"

namespace timeloom::import {

class Builder {
 public:
  // `name` is the input's, for messages.
  Builder(std::string name, trace::Writer::Sink sink);

  const std::string& name() const { return name_; }
  trace::Writer& writer() { return writer_; }
  Tracks& tracks() { return tracks_; }
  WorkChecks& checks() { return checks_; }
  // A `wall_ns` here is the Unix time of time 0 on the input's clock.
  trace::Attributes& run() { return run_; }

  // The ids of strings and stacks last only until the next call.
  void between_events() {
    if (writer_.segment_is_full()) writer_.end_segment();
  }

  // Times are on the input's clock. An event with no time, one that ends before it starts, and a call or GPU
  // work that repeats another are counted and left out.
  void add(trace::TypeId type, const trace::Event& event, const uint64_t* values);
  void add(trace::TypeId type, const trace::Event& event, std::initializer_list<uint64_t> values) {
    add(type, event, std::data(values));
  }
  void add_metric(trace::TrackId track, std::string_view name, std::string_view unit, trace::Nanos time,
                  double value);
  // Of all that add() has taken.
  trace::Interval time() const { return time_; }
  // For an input whose times count from the start of its own recording, and bypass add().
  void keep_times(trace::Nanos end) { time_.include({0, end}); }

  void report(const trace::Diagnostic& diagnostic);
  // `what` is a plural, such as "Object snapshots".
  void skip(std::string_view what, uint64_t count = 1);
  void count_untimed() { ++untimed_; }

  trace::Imported finish();

 private:
  enum class Check : uint8_t { unknown, none, call, work };

  Check check_of(trace::TypeId type);
  bool is_sound(const trace::Event& event, Check check, uint64_t correlation);
  bool is_repeat(uint64_t fingerprint);

  std::string name_;
  trace::Writer writer_;
  Tracks tracks_;
  WorkChecks checks_;
  trace::Attributes run_;
  trace::Interval time_ = trace::Interval::nothing();
  std::vector<Check> checks_by_type_;
  std::map<std::string, trace::TypeId, std::less<>> metric_types_;
  std::vector<uint64_t> fingerprints_;
  size_t fingerprint_count_ = 0;
  uint64_t untimed_ = 0;
  uint64_t reversed_ = 0;
  uint64_t repeated_ = 0;
  std::vector<trace::Diagnostic> diagnostics_;
  std::map<std::string, uint64_t, std::less<>> skipped_;
};

}  // namespace timeloom::import
