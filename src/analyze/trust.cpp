#include "analyze/trust.h"

#include "analyze/name_test.h"
#include "analyze/words.h"
#include "base/error.h"
#include "graph/build.h"
#include "graph/path.h"
#include "report/query.h"
#include "trace/diagnostic.h"

namespace timeloom::analyze {
namespace {

// Time on the critical path in waits for another thread or process, with no link to what ended them.
Tally find_blind_waits(const Graph& graph) {
  Tally waits;
  const bool has_processes = graph.lanes.front().process != graph.lanes.back().process;
  walk_critical_path(graph, [&](const graph::Piece& piece) {
    if (piece.point == none || !graph::is_end(piece.point) || piece.edge != nullptr) return;
    const Op& op = graph.ops[op_of(piece.point)];
    const bool may_be_pipe = op.kind == Kind::wait || (op.kind == Kind::io && graph.text(op.name) == "read");
    const bool is_long = op.duration() > 1'000'000;
    if ((op.kind >= Kind::thread_wait && op.kind <= Kind::join) ||
        (has_processes && may_be_pipe && is_long)) {
      waits.add(op.name, op_of(piece.point), piece.length());
    }
  });
  return waits;
}

// Calls of MPI and waits for a lock that had gone on for a tenth of the run, and a second, when the recording
// ended.
Tally find_stuck_calls(const Graph& graph) {
  const Nanos least = std::max<Nanos>(graph.length() / 10, 1'000'000'000);
  Tally calls;
  for (uint32_t at = 0; at < graph.ops.size(); ++at) {
    const Op& op = graph.ops[at];
    if ((op.kind == Kind::exchange || op.kind == Kind::lock) && (op.flags & Op::cut_at_end) != 0 &&
        op.duration() > least) {
      calls.add(op.name, at, op.duration());
    }
  }
  return calls;
}

bool has_unrecorded_mpi(const Graph& graph) {
  if (graph.samples.empty()) return false;
  if (std::ranges::count(graph.ops, Kind::exchange, [](const Op& op) -> Kind { return op.kind; }) > 0) {
    return false;
  }
  StackTest is_in_mpi(graph.run->names(),
                      [&graph](StringId name) { return graph.text(name).starts_with("PMPI_"); });
  return std::ranges::any_of(graph.samples,
                             [&](const graph::Sample& sample) { return is_in_mpi(sample.stack); });
}

bool are_separate_runs(const trace::Run& run) {
  Interval shared;
  for (const auto& file : run.files()) {
    if (!file->time().empty()) {
      shared = {std::max(shared.start, file->time().start), std::min(shared.end, file->time().end)};
    }
  }
  return shared.empty();
}

}  // namespace

void check_has_events(const Graph& graph) {
  if (!graph.ops.empty() && graph.length() > 0) return;
  trace::Run& run = *graph.run;
  if (!graph.ops.empty()) {
    throw Error("The events of this trace take no time, so there is nothing to make faster.");
  }
  if (run.count(graph::is_in_graph) > 0) {
    throw Error("The filters leave no calls, ranges or GPU work. Widen --filter-time or --filter-nvtx.");
  }
  if (run.count(report::summaries_of(graph::is_in_graph)) > 0) {
    throw Error(
        "The trace is a summary, and what waited for what shows only in single events. Record with --mode "
        "trace.");
  }
  throw Error("The trace has no calls, ranges, samples or GPU work. `timeloom stats` shows what it has.");
}

std::optional<std::string> describe_lack_of_cores(Machine& machine, Interval window) {
  Nanos running = 0, preempted = 0;
  machine.each_turn(window, [&](const Machine::Turn& turn) {
    running = sum(running, turn.running);
    preempted = sum(preempted, turn.preempted);
  });
  if (preempted <= std::max(running / 2, length_of(window) / 5)) return std::nullopt;
  return text(
      "Its threads had no core for {} of the time in which they could have run. If other programs took the "
      "cores, all times here are too long, and ranks or threads wait for each other more.",
      percent(ratio(preempted, running + preempted)));
}

std::vector<std::string> limits_of_replay(const Graph& graph, Nanos replayed) {
  constexpr size_t most_warnings = 5;
  constexpr double far = 0.02;
  std::vector<std::string> limits;
  for (const trace::Diagnostic& found : read_diagnostics(*graph.run, graph.time)) {
    if (!found.is_warning || found.affects.empty() || found.affects == "metrics") continue;
    if (limits.size() == most_warnings) {
      limits.emplace_back("The trace has more warnings. `timeloom stats -r diagnostics` lists all.");
      break;
    }
    limits.push_back(found.text());
  }
  if (const Tally stuck = find_stuck_calls(graph); stuck.count() > 0) {
    limits.push_back(
        text("The job may have hung: at the end, {} had not returned: {}. `timeloom where` shows where each "
             "thread and rank was.",
             count_of(stuck.count(), "long call"), list_names(graph, stuck)));
  }
  if (has_unrecorded_mpi(graph)) {
    limits.emplace_back(
        "The program uses MPI, but its calls are not recorded, so waits for other ranks look like work. "
        "Record with --trace=mpi,nvtx,osrt.");
  }
  std::ranges::move(limits_of(graph), std::back_inserter(limits));
  if (const std::optional<trace::Diagnostic> clocks = clock_diagnostic(*graph.run)) {
    limits.push_back(clocks->text());
  }
  if (are_separate_runs(*graph.run)) {
    limits.emplace_back(
        "The files do not all overlap in time, yet are analysed as one run. To compare two runs, use "
        "`timeloom diff`.");
  }
  const Tally blind = graph.flaws.has_os_waits ? find_blind_waits(graph) : Tally();
  if (blind.total() > graph.length() / 10) {
    limits.push_back(
        text("{} of the critical path is in waits whose cause the trace does not show: {}. If they are for "
             "another part of the program, making that faster gains more than is predicted.",
             percent(ratio(blind.total(), graph.length())), list_names(graph, blind)));
  }
  const double error = std::abs(ratio(replayed - graph.length(), graph.length()));
  if (error > far) {
    limits.push_back(
        text("The unchanged replay is {} off the measured time, so the gains may be off by as much.",
             percent(error)));
  }
  return limits;
}

}  // namespace timeloom::analyze
