// What happened in each frame, which frames are stutters, and what held each up.
#pragma once

#include "base/sorter.h"
#include "report/query.h"

namespace timeloom::report {

struct Frame {
  enum Bound : uint8_t { cpu, gpu, display };

  trace::Interval time;
  trace::TrackId process{};
  trace::TrackId thread{};
  trace::TypeId type{};
  uint64_t surface = 0;
  uint64_t number = 0;
  // Time that the process had work on a GPU, and that the presenting thread was in the API's waits.
  trace::Nanos busy = 0;
  trace::Nanos waiting = 0;
  bool is_stutter = false;
  // For a stutter: the call, range or GPU work that grew the most over the frames around it, and by how much.
  trace::StringId cause = trace::StringId::empty;
  bool is_cause_on_gpu = false;
  trace::Nanos growth = 0;

  trace::Nanos duration() const { return time.end - time.start; }
  Bound bound() const;
  auto key() const { return std::tuple(process, surface, time.start); }
};

// By process, surface and time, in bounded memory.
void read_frames(Query& query, Sorter<Frame>& frames);

}  // namespace timeloom::report
