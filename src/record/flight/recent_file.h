// Keeps a flight recorder's file short. It stays an ordinary recording with no end, so it outlives a SIGKILL.
//
// Once the segments that are too old outweigh the others, those others are copied to a new file, which takes
// the name. So each byte is written twice at most. Summaries and the index hold offsets, and are left out.
#pragma once

#include <atomic>
#include <deque>

#include "record/options.h"
#include "record/output_path.h"
#include "trace/writer.h"

namespace timeloom::record {

// What is kept is whole segments, so these are a small part of it.
trace::WriterLimits flight_limits(const FlightOptions& options);
trace::Nanos longest_flight_segment(const FlightOptions& options);

class RecentFile {
 public:
  // The file's descriptor keeps its number throughout.
  RecentFile(const NewOutput& file, const FlightOptions& options)
      : file_(file), time_(options.time), bytes_(options.bytes) {}

  // Takes the signature or one block. Returns 0, or the errno of a failure.
  int append(std::string_view bytes);

  // From when on the file has all that is to be kept at `now`. Any thread may ask.
  trace::Nanos start(trace::Nanos now) const;

 private:
  struct Segment {
    uint32_t number;
    uint64_t offset;
    // That of its last checkpoint.
    trace::Nanos end;
  };

  int forget_old_segments();
  int copy_from(uint64_t offset);

  const NewOutput& file_;
  trace::Nanos time_;
  uint64_t bytes_;
  std::deque<Segment> kept_;
  uint64_t size_ = 0;
  std::atomic<trace::Nanos> forgotten_until_ = 0;
};

}  // namespace timeloom::record
