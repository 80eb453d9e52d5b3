// What can be said of imported GPU work only once all of it has been seen.
#pragma once

#include "base/sorter.h"
#include "trace/diagnostic.h"
#include "trace/writer.h"

namespace timeloom::import {

class WorkChecks {
 public:
  void add_call(trace::TrackId thread, uint64_t correlation);
  void add_work(const trace::Event& work, uint64_t correlation);

  // The writer knows the process of each track by now.
  std::vector<trace::Diagnostic> findings(const trace::Writer& writer);

 private:
  struct End {
    uint64_t correlation;
    trace::TrackId track;
    bool is_work;
    auto key() const { return std::pair(correlation, is_work); }
  };
  struct Work {
    trace::TrackId queue;
    uint32_t correlation;
    trace::Interval time;
    auto key() const { return std::pair(queue, time.start); }
  };

  uint64_t count_without_launch(const trace::Writer& writer);
  trace::Diagnostic find_overruns();

  Sorter<End> ends_{size_t{16} << 20};
  Sorter<Work> work_{size_t{16} << 20};
  bool has_calls_ = false;
};

}  // namespace timeloom::import
