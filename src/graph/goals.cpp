// Chooses the points that the run's end waits for. Most threads are no such: a helper that sleeps until the
// program exits would make every change look useless.
#include <algorithm>

#include "graph/draft.h"

namespace timeloom::graph {
namespace {

// As a helper does, or a launcher that polls its children: in waits that have no known end.
bool mostly_waits(const Graph& graph, Slice ops) {
  Nanos waited = 0;
  for (uint32_t op = ops.first; op < ops.last; ++op) {
    const bool may_wait = graph.ops[op].is_os_wait() || graph.ops[op].kind == Kind::io;
    if (may_wait && !graph.is_linked_wait(op)) waited += graph.ops[op].duration();
  }
  return waited > (graph.ops[ops.last - 1].end - graph.ops[ops.first].start) / 10 * 8;
}

Interval life_of(const Graph& graph, const Process& process) {
  const Slice ops = graph.lanes[process.main_thread].ops;
  return {graph.ops[ops.first].start, graph.ops[ops.last - 1].end};
}

std::vector<bool> find_principals(const Draft& draft) {
  const std::vector<Process>& processes = draft.processes;
  const bool has_work = !draft.graph.devices.empty();
  std::vector<bool> has_children(processes.size()), is_launcher(processes.size()), chosen(processes.size());
  for (const Process& process : processes) {
    if (process.parent == none) continue;
    // A child that is long gone is not what its parent waits for.
    const Interval parent = life_of(draft.graph, processes[process.parent]);
    if (life_of(draft.graph, process).end >= parent.end - (parent.end - parent.start) / 2) {
      has_children[process.parent] = true;
    }
  }
  for (size_t at = 0; at < processes.size(); ++at) {
    is_launcher[at] =
        has_children[at] && mostly_waits(draft.graph, draft.graph.lanes[processes[at].main_thread].ops);
  }
  const auto is_rank = [&draft](const Process& process) {
    return draft.graph.run->track(process.track).attributes.integer("mpi").has_value();
  };
  const bool has_ranks = std::ranges::any_of(processes, is_rank);
  for (size_t at = 0; at < processes.size(); ++at) {
    const Process& process = processes[at];
    const bool is_top = process.parent == none || is_launcher[process.parent];
    chosen[at] = has_work || has_ranks ? process.has_work || is_rank(process)
                                       : is_top && !is_launcher[at] && process.successor == none;
  }
  return chosen;
}

// Its last point, unless that ends a wait for something unknown that was still going on.
Point last_of_thread(const Graph& graph, const Lane& lane) {
  const uint32_t last = lane.ops.last - 2;
  const Op& op = graph.ops[last];
  const bool is_idle = (op.flags & Op::cut_at_end) != 0 && op.is_wait() && op.kind != Kind::sleep &&
                       !graph.is_linked_wait(last);
  return is_idle ? start_of(last) : end_of(last + 1);
}

// Of all its work, or of that which has a launch in the graph.
void add_last_of_queue(Graph& graph, const Lane& lane, bool needs_launch) {
  uint32_t latest = none, last = none;
  for (uint32_t at = lane.ops.first; at < lane.ops.last; ++at) {
    const Op& op = graph.ops[at];
    if (op.kind == Kind::migration || (needs_launch && op.partner == none)) continue;
    last = at;
    if (latest == none || op.end >= graph.ops[latest].end) latest = at;
  }
  if (latest != none) graph.goals.push_back(end_of(latest));
  if (last != latest) graph.goals.push_back(end_of(last));
}

bool launches(const Graph& graph, const Lane& thread) {
  return std::ranges::any_of(part(graph.ops, thread.ops), [](const Op& op) { return op.partner != none; });
}

bool exchanges(const Graph& graph, const Lane& thread) {
  return std::ranges::any_of(part(graph.ops, thread.ops),
                             [](const Op& op) { return op.kind == Kind::exchange; });
}

// Those that run, have ranges, wait for another thread or end its wait. The others are taken to be helpers.
std::vector<bool> find_workers(const Graph& graph) {
  std::vector<bool> is_worker(graph.lanes.size());
  for (size_t at = 0; at < graph.lanes.size(); ++at) {
    const Lane& lane = graph.lanes[at];
    is_worker[at] = lane.ops.size() > 0 &&
                    (lane.ranges.size() > 0 || (!lane.is_queue() && !mostly_waits(graph, lane.ops)));
  }
  for (const Edge& edge : graph.edges) {
    if (edge.cause < Cause::lock || edge.cause > Cause::barrier) continue;
    is_worker[graph.lane_of(op_of(edge.from))] = is_worker[graph.lane_of(op_of(edge.to))] = true;
  }
  return is_worker;
}

// Whether the recording or the filter ends while the main thread waits for others.
bool is_left_waiting(const Graph& graph, const Process& process) {
  if (process.main_thread == none) return false;
  const Point last = last_of_thread(graph, graph.lanes[process.main_thread]);
  // A cut file may lack the wait itself.
  const bool falls_silent = !process.has_work && graph.time.end - graph.at(last) > graph.length() / 10;
  if (falls_silent && is_end(last)) return true;
  // That of a server only takes connections. Ranges tell those that serve them from its helpers.
  const Slice ops = graph.lanes[process.main_thread].ops;
  const Op& op = graph.ops[ops.last - 2];
  const auto has_ranges = [](const Lane& lane) { return lane.ranges.size() > 0; };
  const bool listens = (op.flags & Op::cut_at_end) != 0 && (op.kind == Kind::wait || op.kind == Kind::io) &&
                       !process.has_work && mostly_waits(graph, ops) &&
                       std::ranges::any_of(part(graph.lanes, process.threads), has_ranges);
  return listens || (!is_end(last) && graph.ops[op_of(last)].kind >= Kind::thread_wait);
}

void add_goals_of(Graph& graph, const Process& process, std::vector<bool>& is_worker) {
  const bool waits_for_workers = is_left_waiting(graph, process);
  if (waits_for_workers && is_worker.empty()) is_worker = find_workers(graph);
  for (uint32_t at = process.threads.first; at < process.queues.last; ++at) {
    const Lane& lane = graph.lanes[at];
    if (lane.is_queue()) {
      add_last_of_queue(graph, lane, false);
      continue;
    }
    // Nothing may show whether the main thread waits for this one. A watchdog that polls is left out.
    const bool has_a_part = graph.flaws.has_runtime_waits
                                ? exchanges(graph, lane) || (process.has_work && launches(graph, lane))
                                : !process.has_work || launches(graph, lane);
    const bool may_be_awaited = !graph.flaws.has_os_waits && lane.ops.size() > 2 && has_a_part;
    if (at == process.main_thread || may_be_awaited || (waits_for_workers && is_worker[at])) {
      graph.goals.push_back(last_of_thread(graph, lane));
    }
  }
}

}  // namespace

void choose_goals(Draft& draft) {
  Graph& graph = draft.graph;
  if (draft.scope.thread != TrackId::none && draft.lane_of_track[number(draft.scope.thread)] != none) {
    const Lane& thread = graph.lanes[draft.lane_of_track[number(draft.scope.thread)]];
    if (!thread.is_queue() && thread.ops.size() > 0) graph.goals.push_back(end_of(thread.ops.last - 1));
    for (const Lane& lane : graph.lanes) {
      if (lane.is_queue() && lane.process == thread.process) add_last_of_queue(graph, lane, true);
    }
  } else {
    const std::vector<bool> is_principal = find_principals(draft);
    std::vector<bool> is_worker;
    for (size_t at = 0; at < draft.processes.size(); ++at) {
      if (is_principal[at]) add_goals_of(graph, draft.processes[at], is_worker);
    }
  }
  if (graph.goals.empty()) {
    for (const Lane& lane : graph.lanes) {
      if (lane.ops.size() > 0) graph.goals.push_back(end_of(lane.ops.last - 1));
    }
  }
  // Where a window cuts both, the GPU is the one that may be behind.
  std::ranges::stable_sort(graph.goals, std::greater(), [&graph](Point goal) {
    return std::pair(graph.at(goal), graph.ops[op_of(goal)].is_work());
  });
}

}  // namespace timeloom::graph
