#include "analyze/edit.h"

#include "base/large_vector.h"
#include "graph/path.h"

namespace timeloom::analyze {

Nanos scaled(Nanos time, double factor) {
  constexpr auto most = static_cast<double>(trace::time_limit) / 4;
  return static_cast<Nanos>(std::clamp(static_cast<double>(time) * factor, -most, most));
}

Nanos& Edit::saved(Point point) {
  if (change_.saved.empty()) change_.saved = large_vector<Nanos>(2 * graph.ops.size());
  return change_.saved[point];
}

uint32_t Edit::lane_of(uint32_t op) {
  const graph::Slice near = graph.lanes[near_lane_].ops;
  return op >= near.first && op < near.last ? near_lane_ : near_lane_ = graph.lane_of(op);
}

void Edit::save(Point point, Nanos time) {
  if (time > 0) saved(point) = std::max(saved(point), time);
}

void Edit::save_share(Point point, double share) {
  Nanos& so_far = saved(point);
  so_far = std::max(so_far + scaled(std::max<Nanos>(graph.own_time(point) - so_far, 0), share),
                    -trace::time_limit / 4);
}

void Edit::shorten(uint32_t lane, Interval time, double share) {
  const graph::Slice ops = graph.lanes[lane].ops;
  near_op_ = graph.first_ending_after(graph.lanes[lane], time.start, near_op_);
  for (Point point = std::max(start_of(near_op_), end_of(ops.first));
       point < start_of(ops.last) && graph.at(point - 1) < time.end; ++point) {
    const Interval piece = {graph.at(point - 1), graph.at(point)};
    const Nanos inside = overlap(piece, time);
    if (inside == 0) continue;
    const Nanos own = graph.own_time(point);
    Nanos& so_far = saved(point);
    so_far += own == length_of(piece) ? scaled(inside, share)
                                      : scaled(own, share * ratio(inside, length_of(piece)));
    so_far = std::max(so_far, -trace::time_limit / 4);
  }
}

void Edit::cut(const Edge& edge) {
  change_.cut.resize(graph.edges.size());
  change_.cut[static_cast<size_t>(&edge - graph.edges.data())] = true;
}

void Edit::release(uint32_t call) {
  for (const Edge& edge : graph.edges_to(end_of(call))) {
    if (edge.cause != Cause::own) cut(edge);
  }
}

void Edit::remove(uint32_t call) {
  if (graph.ops[call].kind == Kind::lock) removed_locks_.insert(uint64_t{graph.ops[call].value});
  release(call);
  save(end_of(call), graph.ops[call].duration());
}

void Edit::remove(uint32_t lane, Interval time) {
  shorten(lane, time, 1);
  for (uint32_t op = near_op_; op < graph.lanes[lane].ops.last && graph.ops[op].end <= time.end; ++op) {
    const Op& call = graph.ops[op];
    if (call.start >= time.start && (call.is_os_wait() || call.kind == Kind::io)) release(op);
  }
}

void Edit::advance(Point point, Nanos time, Reach reach) {
  const auto take = [&](const graph::Piece& piece) {
    if (reach == hosts && graph.lanes[piece.lane].is_queue()) return false;
    if (piece.point != none && (piece.edge == nullptr || piece.edge->is_own())) {
      save(piece.point, piece.length());
    }
    return true;
  };
  walk_back(graph, point, lane_of(op_of(point)), graph.at(point) - time, false, take);
}

void Edit::close(const graph::Gap& gap) {
  for (const Edge& edge : graph.edges_to(start_of(gap.op))) {
    if (edge.cause == Cause::launch && edge.is_binding) advance(edge.from, gap.length, hosts);
  }
}

Nanos Edit::replay() {
  for (uint32_t at = 0; at < graph.ops.size() && !removed_locks_.empty(); ++at) {
    if (graph.ops[at].kind == Kind::moment && removed_locks_.contains(graph.ops[at].value)) release(at);
  }
  return graph::replay(graph, std::move(change_));
}

const Edge* queue_edge(const Graph& graph, uint32_t work) {
  const std::span<const Edge> edges = graph.edges_to(start_of(work));
  const auto found = std::ranges::find_if(edges, [](const Edge& edge) { return edge.cause == Cause::queue; });
  return found != edges.end() ? &*found : nullptr;
}

Nanos time_held(const Graph& graph, uint32_t work) {
  Nanos ready = graph.time.start;
  for (const Edge& edge : graph.edges_to(start_of(work))) {
    if (edge.cause == Cause::queue || edge.cause == Cause::launch) {
      ready = std::max(ready, graph.at(edge.from));
    }
  }
  return length_of({ready, graph.ops[work].start});
}

}  // namespace timeloom::analyze
