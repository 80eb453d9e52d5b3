#include "graph/build.h"

#include <unordered_map>

#include "base/format.h"
#include "base/large_vector.h"
#include "base/text.h"
#include "graph/draft.h"
#include "graph/replay.h"
#include "trace/folding.h"

namespace timeloom::graph {
namespace {

void sort_edges(Graph& graph) {
  sort_nearly_sorted(std::span(graph.edges), [](const Edge& a, const Edge& b) { return a.to < b.to; });
}

void index_edges(Graph& graph) {
  graph.first_edge = large_vector<uint32_t>(graph.ops.size() + 1);
  uint32_t next = 0;
  for (uint32_t op = 0; op <= graph.ops.size(); ++op) {
    while (next < graph.edges.size() && op_of(graph.edges[next].to) < op) ++next;
    graph.first_edge[op] = next;
  }
}

// Sorts the edges, adds those within a lane, and takes out any that make a cycle.
void order_edges(Graph& graph) {
  sort_edges(graph);
  const Lane* lane = graph.lanes.data();
  for (size_t at = 0, count = graph.edges.size(); at < count; ++at) {
    const Point to = graph.edges[at].to;
    while (op_of(to) >= lane->ops.last) ++lane;
    if (!graph.is_origin(to, *lane) && (at == 0 || graph.edges[at - 1].to != to)) {
      graph.edges.push_back(Edge{to - 1, to});
    }
  }
  sort_edges(graph);
  index_edges(graph);
  std::vector<bool> cut;
  graph.order = schedule(graph, {}, cut);
  if (std::ranges::none_of(cut, [](bool is_cut) { return is_cut; })) return;
  size_t kept = 0;
  for (size_t at = 0; at < graph.edges.size(); ++at) {
    if (!cut[at]) graph.edges[kept++] = graph.edges[at];
  }
  graph.flaws.cycles = graph.edges.size() - kept;
  graph.edges.resize(kept);
  index_edges(graph);
}

}  // namespace

Graph build_graph(trace::Run& run, const Scope& scope) {
  Draft draft = {.graph = {.run = &run}, .scope = scope};
  read_events(draft);
  arrange_lanes(draft);
  if (draft.graph.ops.empty()) return {.run = &run};
  link_devices(draft);
  link_processes(draft);
  link_threads(draft);
  link_collectives(draft);
  link_ranks(draft);
  link_teams(draft);
  run.check();
  order_edges(draft.graph);
  choose_lags(draft.graph);
  choose_goals(draft);
  return std::move(draft.graph);
}

void fold_ranges(Graph& graph, size_t fewest) {
  trace::Names& names = graph.run->names();
  graph.folded.assign(names.string_count(), StringId::empty);
  std::unordered_map<std::string, std::vector<StringId>> groups;
  for (const Range& range : graph.ranges) {
    if (std::exchange(graph.folded[number(range.name)], range.name) != range.name) {
      groups[trace::without_numbers(names[range.name])].push_back(range.name);
    }
  }
  for (const auto& [pattern, members] : groups) {
    if (members.size() < fewest) continue;
    for (const StringId name : members) graph.folded[number(name)] = names.intern(pattern);
  }
}

std::vector<std::string> limits_of(const Graph& graph) {
  const Flaws& flaws = graph.flaws;
  std::vector<std::string> limits;
  if (flaws.unlaunched_work == flaws.work && flaws.work > 0) {
    limits.emplace_back(
        "The trace has no launch for any GPU work, so it does not show when the GPU waited for the host. The "
        "gaps keep their length.");
  } else if (flaws.unlaunched_work > flaws.work / 20) {
    limits.push_back(
        text("{} of {} have no launch in the trace, or in the part that is read. They follow the work before "
             "them in their queue.",
             group_digits(std::to_string(flaws.unlaunched_work)), count_of(flaws.work, "GPU operation")));
  }
  if (flaws.lone_collectives > 0) {
    limits.push_back(
        text("The other ranks of {} are not in the trace, so the time includes any wait for them. Give the "
             "folder with all ranks to tell the two apart.",
             count_of(flaws.lone_collectives, "collective")));
  }
  if (flaws.lone_exchanges > 0) {
    limits.push_back(
        text("The other ends of {} of MPI are not in the trace, or in the part that is read, so any wait for "
             "them counts as the call's own time.",
             count_of(flaws.lone_exchanges, "call")));
  }
  if (flaws.contradictions + flaws.cycles > 0) {
    limits.push_back(
        text("The effect comes before the cause in {}{}. The clocks disagree, or events are missing.",
             count_of(std::max(flaws.contradictions, flaws.cycles), "link"),
             flaws.cycles > 0 ? text(", and {} left out to end a cycle",
                                     flaws.cycles == 1 ? "1 was" : text("{} were", flaws.cycles))
                              : ""));
  }
  const auto is_busy_thread = [](const Lane& lane) {
    return !lane.is_queue() && lane.ops.size() + lane.ranges.size() > 2;
  };
  const bool has_handovers =
      std::ranges::any_of(graph.ops, [](const Op& op) { return op.kind == Kind::handover; });
  if (!flaws.has_os_waits && !flaws.has_runtime_waits && graph.devices.empty() && !has_handovers &&
      std::ranges::count_if(graph.lanes, is_busy_thread) > 1) {
    limits.emplace_back(
        "The trace has no OS calls, so it does not show one thread waiting for another, and each counts as "
        "independent. Record with --trace=osrt, which takes `profile` or `launch`, and not --pid.");
  }
  return limits;
}

}  // namespace timeloom::graph
