// Writes a run, or a part of it, as one .tloom.
#pragma once

#include <set>

#include "report/selection.h"
#include "trace/run_copier.h"

namespace timeloom::exports {

// An empty set means all.
struct Part {
  trace::Interval time;
  std::optional<report::RangeFilter> range;
  // Each is a pid or a process's name.
  std::set<std::string> processes;
  std::set<int64_t> ranks;
  std::set<std::string> sources;

  bool is_all() const {
    return time == trace::Interval{} && !range && processes.empty() && ranks.empty() && sources.empty();
  }
};

// Times stay as the run has them, and an event that overlaps the part's time is kept whole. Diagnostics stay
// whatever their source. Throws Error for a process, rank or source that the run does not have.
void copy_run(trace::Run& run, const Part& part, trace::Effort effort, const trace::Writer::Sink& sink);

}  // namespace timeloom::exports
