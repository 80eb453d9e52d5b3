// Writes traces in memory and reads them back as plain values.
#pragma once

#include <algorithm>
#include <random>

#include "trace/run.h"
#include "trace/standard_types.h"
#include "trace/writer.h"

namespace timeloom::test {

struct Seen {
  std::string thread;
  trace::Nanos start;
  trace::Nanos end;
  std::string name;
  uint8_t flags;
  auto operator<=>(const Seen&) const = default;
};

struct Written {
  explicit Written(trace::WriterLimits limits = {}, trace::Attributes run = {})
      : writer([this](const std::string& more) { bytes += more; }, std::move(run), limits) {}

  trace::TrackId add_thread(const std::string& name) {
    return writer.add_track(
        {trace::track_kind::thread, name, writer.add_track({trace::track_kind::process})});
  }

  std::string bytes;
  trace::Writer writer;
};

inline void add_bytes(trace::Run& run, std::string_view bytes) {
  Fd file = scratch_file();
  write_scratch(file, bytes);
  run.add_file("test.tloom", std::move(file));
}

inline trace::Run open_bytes(std::string_view bytes) {
  trace::Run run;
  add_bytes(run, bytes);
  return run;
}

inline bool any_type(const trace::Type& /*unused*/) { return true; }

// Sorted. It decodes every column.
inline std::vector<Seen> read_all(trace::Run& run, trace::Interval window = {}) {
  std::vector<Seen> all;
  run.scan(any_type, window, [&](trace::Batch& batch) {
    for (size_t i = 0; i < batch.type().columns.size(); ++i) batch.field(i);
    for (const trace::Event& event : batch.events()) {
      all.push_back({run.track(event.track).name, event.start, event.end,
                     std::string(run.names()[event.name]), event.flags});
    }
  });
  std::ranges::sort(all);
  return all;
}

// A file of several segments, with what each holds and where it ends.
struct Sample {
  std::string bytes;
  std::vector<std::vector<Seen>> segments;
  std::vector<size_t> ends;

  std::vector<Seen> all() const {
    std::vector<Seen> events;
    for (const std::vector<Seen>& segment : segments) {
      events.insert(events.end(), segment.begin(), segment.end());
    }
    std::ranges::sort(events);
    return events;
  }
};

inline Sample make_sample(size_t segment_count, size_t events_each) {
  std::mt19937_64 random(7);
  Written file({.index_fan_out = 2});
  const trace::TypeId type = file.writer.declare(trace::plain_range_type({"nvtx"}));
  const std::vector<trace::TrackId> threads = {file.add_thread("first"), file.add_thread("second")};
  Sample sample;
  trace::Nanos now = 0;
  for (size_t segment = 0; segment < segment_count; ++segment) {
    std::vector<Seen>& events = sample.segments.emplace_back();
    for (size_t i = 1; i <= events_each; ++i) {
      const trace::TrackId thread = threads[random() % 2];
      const trace::Nanos start = std::exchange(now, now + 1 + static_cast<trace::Nanos>(random() % 5000));
      // Names come again in later segments, which must not lean on earlier ones for them.
      events.push_back({file.writer.track(thread).name, start, now,
                        "name " + std::to_string(random() % (5 + segment)), 0});
      file.writer.add(type, {thread, start, now, file.writer.intern(events.back().name)}, {0});
      if (i % (events_each / 2) == 0) file.writer.checkpoint(now);
    }
    std::ranges::sort(events);
    sample.ends.push_back(file.bytes.size());
    segment + 1 < segment_count ? file.writer.end_segment() : file.writer.finish();
  }
  sample.bytes = file.bytes;
  return sample;
}

}  // namespace timeloom::test
