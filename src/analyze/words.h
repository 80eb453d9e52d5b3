// The phrases that findings share.
#pragma once

#include "analyze/study.h"
#include "base/format.h"
#include "base/text.h"
#include "report/table.h"
#include "trace/kernel_name.h"

namespace timeloom::analyze {

// "35%", and "4.2%" below ten.
std::string percent(double share);
// "24 MB".
std::string readable_size(double bytes);
// "9.1 GB/s".
std::string readable_rate(double bytes_per_nanosecond);
// "1 copy", "2 copies".
std::string count_of_copies(uint64_t count);
// "once", "2 times".
std::string times(uint64_t count);
// "1 gap takes 3 ms", "2 gaps take 5 ms".
std::string taking(const Tally& tally, std::string_view noun);
// In quotes. A kernel's is without its templates and parameters, and a long one is cut.
std::string quoted(std::string_view whole);
inline std::string quoted(const Graph& graph, StringId name) { return quoted(graph.text(name)); }
inline std::string quoted(const Graph& graph, const Tally::Group& group) {
  return quoted(graph, StringId{static_cast<uint32_t>(group.key)});
}
// Of groups whose keys are names: `"a" (3 ms), "b" (2 ms) and 5 more`.
std::string list_names(const trace::Names& names, const Tally& tally);
inline std::string list_names(const Graph& graph, const Tally& tally) {
  return list_names(graph.run->names(), tally);
}

// `thread 7, in the range step > load, at read_batch (train.py:12)`, with as much as is known.
std::string place_of(Study& study, uint32_t lane, Interval time);

// " Meanwhile: PLACE." for the longest piece of another thread on the way to a point since then, or nothing.
std::string meanwhile(Study& study, Point point, Nanos since);

// Makes an operation the finding's example, and adds a line such as "The longest: 2 ms at 1.5 s, on ...".
void show(Study& study, Finding& finding, const char* lead, uint32_t op);
// The same for the gap that an operation ends.
void show_gap(Study& study, Finding& finding, uint32_t op, Nanos length);
// The same for some time of a thread.
void show(Study& study, Finding& finding, const char* lead, uint32_t lane, Interval time);

}  // namespace timeloom::analyze
