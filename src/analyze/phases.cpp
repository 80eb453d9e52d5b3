#include "analyze/phases.h"

#include "analyze/name_test.h"

namespace timeloom::analyze {
namespace {

// The share of the kernels' time that comes after a moment.
double share_after(Study& study, Nanos time) {
  study.window = study.graph.time;
  const Nanos whole = study.kernel_time();
  study.window.start = time;
  return whole > 0 ? ratio(study.kernel_time(), whole) : 1;
}

// The end of the first part of the main thread in which most samples are in Python's imports.
Nanos end_of_imports(const Graph& graph) {
  StackTest is_in_import(graph.run->names(),
                         [&graph](StringId name) { return graph.text(name) == "_find_and_load"; });
  Nanos end = graph.time.start;
  int64_t lead = 0, best = 0;
  for (const graph::Sample& sample :
       graph::part(graph.samples, graph.lanes[graph.lane_of(op_of(graph.goals[0]))].samples)) {
    lead += is_in_import(sample.stack) ? 1 : -1;
    if (lead > best) std::tie(best, end) = std::pair(lead, sample.time);
  }
  return end;
}

// Steps that hold little of the work are those of something else, such as a loop that reads files.
bool hold_the_work(Study& study, const report::Steps& steps) {
  if (steps.warm_up >= steps.times.size()) return false;
  const Interval all = {steps.times.front().start, steps.times.back().end};
  if (!study.graph.devices.empty()) return share_after(study, all.start) >= 0.5;
  // Importing PyTorch may take far longer than a short trial of its loop.
  const Nanos imported = end_of_imports(study.graph);
  return length_of(all) >= (all.end > imported ? study.graph.time.end - imported : study.graph.length()) / 10;
}

// Other threads may go on with the same range after the one that the steps were taken from.
Nanos end_of_steps(const Graph& graph, const report::Steps& steps) {
  Nanos end = steps.times.back().end;
  const auto first = std::ranges::find(graph.ranges, steps.times.front().start, &graph::Range::start);
  if (first == graph.ranges.end()) return end;
  for (const graph::Range& range : graph.ranges) {
    if (graph.group_of(range) == graph.group_of(*first)) end = std::max(end, range.end);
  }
  return end;
}

// From the launch of the first kernel to the end of the last work.
Interval time_of_work(const Graph& graph) {
  Interval time = Interval::nothing();
  for (const Lane& lane : graph.lanes) {
    if (!lane.is_queue() || lane.ops.size() == 0) continue;
    const std::span<const Op> work = graph::part(graph.ops, lane.ops);
    time.end = std::max(time.end, std::ranges::max(work, {}, &Op::end).end);
    const auto kernel = std::ranges::find_if(work, [](const Op& op) { return !op.has_transfer(); });
    if (kernel == work.end()) continue;
    time.start = std::min(time.start, kernel->start);
    if (kernel->partner != none) time.start = std::min(time.start, graph.ops[kernel->partner].end);
  }
  return time;
}

// From when all ranks are past MPI_Init until the last has come to MPI_Finalize.
Interval time_of_ranks(const Study& study) {
  const Graph& graph = study.graph;
  Interval time = {graph.time.start, graph.time.start};
  for (const uint32_t at : study.all(Kind::exchange)) {
    const std::string_view name = graph.text(graph.ops[at].name);
    if (name.starts_with("MPI_Init")) time.start = std::max(time.start, graph.ops[at].end);
    if (name == "MPI_Finalize") time.end = std::max(time.end, graph.ops[at].start);
  }
  return {time.start, time.end > time.start ? time.end : graph.time.end};
}

// Libraries load and tune kernels at their first use, so long gaps that soon cease are still start-up.
Nanos end_of_long_gaps(Study& study, Nanos since) {
  constexpr Nanos long_gap = 100'000'000;
  Nanos last = since;
  for (const std::vector<graph::Gap>& gaps : study.gaps) {
    for (const graph::Gap& gap : gaps) {
      if (gap.length >= long_gap) last = std::max(last, study.graph.ops[gap.op].start);
    }
  }
  return share_after(study, last) >= 0.25 ? last : since;
}

}  // namespace

Phases find_phases(Study& study, report::Steps steps) {
  const Graph& graph = study.graph;
  const Interval work = time_of_work(graph);
  const Interval of_ranks = time_of_ranks(study);
  Phases phases = {graph.time};
  if (hold_the_work(study, steps)) {
    std::vector<Nanos> lengths;
    std::ranges::transform(std::span(steps.times).subspan(steps.warm_up), std::back_inserter(lengths),
                           length_of);
    const auto middle = lengths.begin() + std::ssize(lengths) / 2;
    std::ranges::nth_element(lengths, middle);
    phases = {{steps.times[steps.warm_up].start, std::max(end_of_steps(graph, steps), work.end)},
              std::move(steps),
              *middle};
    // A host that runs ahead of its GPU has short steps, and one long wait.
    const Nanos mean = length_of(phases.steady) / std::ssize(lengths);
    if (!work.empty() && phases.step < mean / 4) phases.step = mean;
  } else if (!work.empty()) {
    const Nanos start = end_of_long_gaps(study, work.start);
    if (start - graph.time.start >= shortest_phase) phases.steady.start = start;
    if (graph.time.end - work.end >= shortest_phase) phases.steady.end = work.end;
  } else if (const Nanos start = end_of_imports(graph); start - graph.time.start >= shortest_phase) {
    phases.steady.start = start;
  }
  // The steps are those of one rank, and others may be behind.
  if (!graph.delays.empty() && of_ranks.end - phases.steady.end < phases.step) {
    phases.steady.end = of_ranks.end;
  }
  phases.steady = {std::max(phases.steady.start, of_ranks.start), std::min(phases.steady.end, of_ranks.end)};
  return length_of(phases.steady) > 0 ? phases : Phases{graph.time};
}

}  // namespace timeloom::analyze
