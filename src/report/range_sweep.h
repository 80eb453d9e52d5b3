// Walks each process's ranges in time, to find how they nest and which GPU work each launched.
//
// Work belongs to every range that holds its launch call on that thread. With the argument `process`, a range
// also gets what other threads launched while its own waited for them, as in PyTorch's backward().
// Work that a graph replays also belongs to the ranges of its capture, which get an instance for each launch.
#pragma once

#include <set>

#include "report/gpu_work.h"

namespace timeloom::report {

struct RangeInstance {
  trace::Event event;
  trace::TypeId type{};
  bool is_push_pop = false;
  // Ids count up from 1 in the order of the walk.
  uint64_t id = 0;
  uint64_t parent = 0;
  uint64_t level = 0;
  uint64_t children = 0;
  trace::Nanos child_time = 0;
  uint64_t operations = 0;
  trace::Interval projected = trace::Interval::nothing();
};

class RangeSweep {
 public:
  struct Open {
    RangeInstance range;
    // For the visitor's use.
    std::set<trace::StringId> seen;
  };
  // The ranges come outermost first. Those of the launching thread are last.
  using VisitLaunch = std::function<void(const Work&, const Call&, std::span<Open* const>)>;
  using VisitRange = std::function<void(const RangeInstance&)>;

  // With no work, it only finds the nesting.
  RangeSweep(Query& query, GpuWork* work);

  // Either may be empty. It may be called again.
  void run(const VisitLaunch& on_launch, const VisitRange& on_close);

  // After a run: says how much work `process` would have added.
  void notice_other_threads();

 private:
  struct Item {
    enum Kind : uint8_t { wait, gap, range, launch };

    trace::TrackId process;
    Kind kind;
    uint8_t flags;
    uint16_t depth;
    trace::TypeId type;
    Call span;
    Work work;
    auto key() const { return std::tuple(process, span.start, kind, -span.end, depth); }
  };
  class Walk;

  void add_ranges(bool outside_selection_too);
  void add_waits();
  void declare_capture_ranges(trace::StackId ranges);

  Query& query_;
  Sorter<Item> items_;
  std::set<trace::TrackId> threads_with_ranges_;
  std::unordered_map<trace::StackId, trace::TypeId> capture_types_;
  uint64_t left_out_ = 0;
  trace::Nanos left_out_time_ = 0;
};

// GPU work under the names that a report's arguments ask for, `nvtx-name` included.
class NamedWork {
 public:
  NamedWork(Query& query, trace::TypeFilter filter, bool needs_launches);

  void each(const VisitWork& visit);
  const Configuration& configuration(uint32_t id) const { return work_.configuration(id); }

 private:
  Query& query_;
  GpuWork work_;
  bool needs_launches_;
  std::optional<RangeSweep> sweep_;
};

}  // namespace timeloom::report
