// Some ranks spend longer outside MPI than the median one, and the others wait for them. The cure takes the
// difference out of the ranges and functions that have it.
#include "analyze/delays.h"
#include "analyze/rules/rules.h"

namespace timeloom::analyze {
namespace {

struct Rank {
  uint32_t lane = 0;
  Nanos in_mpi = 0;
};

// Of each process, the thread with the most time in MPI. The busiest rank comes first.
std::vector<Rank> find_ranks(const Study& study) {
  const Graph& graph = study.graph;
  std::map<trace::TrackId, Rank> by_process;
  for (uint32_t lane = 0; lane < graph.lanes.size() && !graph.delays.empty(); ++lane) {
    Nanos time = 0;
    for (const Op& op : graph::part(graph.ops, graph.lanes[lane].ops)) {
      if (op.kind == Kind::exchange) time += overlap({op.start, op.end}, study.window);
    }
    if (time == 0) continue;
    Rank& rank = by_process[graph.lanes[lane].process];
    if (time > rank.in_mpi) rank = {lane, time};
  }
  std::vector<Rank> ranks(by_process.size());
  std::ranges::transform(by_process, ranks.begin(), [](const auto& entry) { return entry.second; });
  std::ranges::stable_sort(ranks, {}, &Rank::in_mpi);
  return ranks;
}

// Calls visit(point, name, length) for a thread's time outside MPI.
template <class Visit>
void each_piece(Study& study, uint32_t lane, const Visit& visit) {
  const Graph& graph = study.graph;
  const graph::Slice ops = graph.lanes[lane].ops;
  for (Point point = end_of(ops.first); point < start_of(ops.last); ++point) {
    const Interval time = {std::max(graph.at(point - 1), study.window.start),
                           std::min(graph.at(point), study.window.end)};
    const Op& op = graph.ops[op_of(point)];
    if (length_of(time) == 0 || (graph::is_end(point) && op.kind == Kind::exchange)) continue;
    if (graph::is_end(point)) {
      const StringId range = study.places.range_name_at(lane, time.start);
      visit(point, range != StringId::empty ? range : op.name, length_of(time));
    } else {
      study.places.split(lane, time, [&](StringId name, Nanos length) { visit(point, name, length); });
    }
  }
}

std::map<StringId, Nanos> time_by_name(Study& study, uint32_t lane) {
  std::map<StringId, Nanos> times;
  each_piece(study, lane, [&times](Point, StringId name, Nanos length) { times[name] += length; });
  return times;
}

// Adds what a rank would save at each point, and returns where it has more than the usual one.
Tally plan_savings(Study& study, uint32_t lane, Nanos excess, std::map<StringId, Nanos>& usual,
                   std::vector<std::pair<Point, Nanos>>& savings) {
  std::map<StringId, Nanos> own = time_by_name(study, lane);
  Tally extra;
  for (const auto& [name, time] : own) {
    if (time > usual[name]) extra.add(name, none, time - usual[name]);
  }
  const double scale = std::min(ratio(excess, extra.total()), 1.0);
  each_piece(study, lane, [&](Point point, StringId name, Nanos length) {
    const Nanos saved = scaled(length, scale * ratio(own[name] - usual[name], own[name]));
    if (saved > 0) savings.emplace_back(point, saved);
  });
  return extra;
}

void add_place(const Graph& graph, uint32_t lane, Finding& finding) {
  const trace::Track& process = graph.run->track(graph.lanes[lane].process);
  const std::string_view cpus = process.attributes.get("cpus");
  finding.evidence.push_back(text("It runs on {}{}.", printable(graph.run->track(process.parent).name),
                                  cpus.empty() ? "" : ", with the CPUs " + printable(cpus)));
}

}  // namespace

Found rank_imbalance(Study& study) {
  const Graph& graph = study.graph;
  const std::vector<Rank> ranks = find_ranks(study);
  if (ranks.size() < 2) return std::nullopt;
  const Rank &slowest = ranks[0], &median = ranks[ranks.size() / 2];
  const Nanos excess = median.in_mpi - slowest.in_mpi;
  if (excess < study.least) return std::nullopt;

  std::map<StringId, Nanos> usual = time_by_name(study, median.lane);
  std::vector<std::pair<Point, Nanos>> savings;
  const Tally extra = plan_savings(study, slowest.lane, excess, usual, savings);
  uint64_t nearly_as_slow = 0;
  for (const Rank& rank : std::span(ranks).first(ranks.size() / 2).subspan(1)) {
    plan_savings(study, rank.lane, median.in_mpi - rank.in_mpi, usual, savings);
    nearly_as_slow += median.in_mpi - rank.in_mpi > excess / 2 ? 1 : 0;
  }
  const auto cure = [savings](Edit& edit) {
    for (const auto& [point, time] : savings) edit.save_more(point, time);
  };
  Found found = study.weigh(cure, excess);
  if (!found) return found;

  Tally caused;
  for (const graph::Delay& delay : graph.delays) {
    if (graph.lanes[slowest.lane].ops.holds(delay.origin) && study.holds(delay.op)) {
      caused.add(graph.ops[delay.op].name, delay.op, graph.length_of(delay));
    }
  }
  found->sentence =
      text("{} works {} longer than {} for it.", rank_name(graph, slowest.lane), readable_time(excess),
           ranks.size() == 2 ? "the other, which waits" : "the median rank, and the others wait");
  found->evidence = {text("The extra time is in {}.", list_names(graph, extra))};
  if (nearly_as_slow > 0) {
    found->evidence.push_back(text("{} {} over half as far behind, first {}.",
                                   count_of(nearly_as_slow, "other rank"), nearly_as_slow == 1 ? "is" : "are",
                                   lower_case(rank_name(graph, ranks[1].lane))));
  }
  Nanos above_mean = 0;
  for (const Rank& rank : ranks) above_mean += (rank.in_mpi - slowest.in_mpi) / std::ssize(ranks);
  found->evidence.push_back(
      text("The gain is for no extra time at all. Dividing the same work evenly gains at most {}.",
           readable_time(above_mean)));
  add_place(graph, slowest.lane, *found);
  if (caused.count() > 0) {
    found->evidence.push_back(text("Over all ranks, it is the cause of {}, which take {}: {}.",
                                   count_of(caused.count(), "wait"), readable_time(caused.total()),
                                   list_names(graph, caused)));
    show(study, *found, "The longest", caused.top().op);
  }
  found->fix =
      "If it has more data, divide the work more evenly. If it alone writes or logs, move that off the loop. "
      "If it is slower at the same work, look at its node and its binding. `timeloom stats -r "
      "rank_sum,rank_list` compares the ranks.";
  return found;
}

}  // namespace timeloom::analyze
