// The training loop waits for its next batch. A loader is known by the name of a range or of a Python frame.
#include <set>

#include "analyze/rules/rules.h"

namespace timeloom::analyze {
namespace {

struct Load {
  uint32_t lane;
  Interval time;
  StringId name;
};

bool is_loader(std::string_view name) {
  std::string letters = lower_case(name);
  std::erase_if(letters, [](char c) { return c == ' ' || c == '_' || c == '-'; });
  return has_any(letters, {"dataloader", "dataloading", "iteratorgetnext", "iteratornext", "loadbatch",
                           "nextbatch", "getbatch", "fetchbatch"});
}

std::set<trace::TrackId> main_processes(const Graph& graph) {
  std::set<trace::TrackId> processes;
  for (const Point goal : graph.goals) processes.insert(graph.lanes[graph.lane_of(op_of(goal))].process);
  return processes;
}

// The other processes that end a wait in a load.
std::set<trace::TrackId> find_workers(const Graph& graph, const std::vector<Load>& loads) {
  std::set<trace::TrackId> workers;
  for (const Load& load : loads) {
    const Lane& lane = graph.lanes[load.lane];
    for (uint32_t op = graph.first_ending_after(lane, load.time.start);
         op < lane.ops.last && graph.ops[op].end <= load.time.end; ++op) {
      for (const Edge& edge : graph.edges_to(end_of(op))) {
        workers.insert(graph.lanes[graph.lane_of(op_of(edge.from))].process);
      }
    }
  }
  for (const trace::TrackId process : main_processes(graph)) workers.erase(process);
  return workers;
}

class Finder {
 public:
  explicit Finder(Study& study)
      : study_(study), graph_(study.graph), is_loader_(graph_.run->names(), is_loader) {}

  std::vector<Load> find() {
    // A worker that was forked in the loader keeps its frames.
    const std::set<trace::TrackId> processes = main_processes(graph_);
    for (uint32_t lane = 0; lane < graph_.lanes.size(); ++lane) {
      if (!processes.contains(graph_.lanes[lane].process)) continue;
      const size_t before = loads_.size();
      from_ranges(lane);
      if (loads_.size() == before) from_stacks(lane);
    }
    return std::move(loads_);
  }

 private:
  void add(const Load& load) {
    const Interval time = {std::max(load.time.start, study_.window.start),
                           std::min(load.time.end, study_.window.end)};
    const bool is_inside =
        !loads_.empty() && loads_.back().lane == load.lane && time.start < loads_.back().time.end;
    if (length_of(time) > 0 && !is_inside) loads_.push_back({load.lane, time, load.name});
  }

  void from_ranges(uint32_t lane) {
    for (const graph::Range& range : graph::part(graph_.ranges, graph_.lanes[lane].ranges)) {
      if (is_loader_(range.name)) add({lane, {range.start, range.end}, range.name});
    }
  }

  // A wait has the stack of its call. Between calls, it is the time from one sample in the loader to the
  // next.
  void from_stacks(uint32_t lane) {
    constexpr Nanos longest_period = 20'000'000;
    const Lane& thread = graph_.lanes[lane];
    std::vector<Load> parts;
    for (const graph::Sample& call : graph::part(graph_.call_stacks, thread.call_stacks)) {
      const StringId name = in_loader_.function_in(call.stack);
      if (name == StringId::empty) continue;
      const uint32_t op = graph_.first_ending_after(thread, call.time);
      if (op < thread.ops.last && graph_.ops[op].start == call.time) {
        parts.push_back({lane, {call.time, graph_.ops[op].end}, name});
      }
    }
    const std::span<const graph::Sample> samples = graph::part(graph_.samples, thread.samples);
    for (size_t at = 1; at < samples.size(); ++at) {
      const Interval time = {samples[at - 1].time, samples[at].time};
      const StringId name = in_loader_.function_in(samples[at].stack);
      if (name != StringId::empty && length_of(time) < longest_period) parts.push_back({lane, time, name});
    }
    std::ranges::sort(parts, {}, [](const Load& load) { return load.time.start; });
    for (Load& load : parts) {
      if (!loads_.empty() && loads_.back().lane == lane && load.time.start <= loads_.back().time.end) {
        loads_.back().time.end = std::clamp(load.time.end, loads_.back().time.end, study_.window.end);
      } else {
        add(load);
      }
    }
  }

  Study& study_;
  const Graph& graph_;
  NameTest is_loader_;
  StackTest in_loader_{graph_.run->names(), is_loader_};
  std::vector<Load> loads_;
};

}  // namespace

Found data_loader(Study& study) {
  const std::vector<Load> loads = Finder(study).find();
  Tally by_lane;
  for (uint32_t at = 0; at < loads.size(); ++at) by_lane.add(loads[at].lane, at, length_of(loads[at].time));
  const std::set<trace::TrackId> workers = find_workers(study.graph, loads);
  // The workers are then done in time too, wherever the program waits for their end.
  const auto cure = [loads, workers, window = study.window](Edit& edit) {
    for (const Load& load : loads) edit.remove(load.lane, load.time);
    for (uint32_t lane = 0; lane < edit.graph.lanes.size(); ++lane) {
      const Lane& thread = edit.graph.lanes[lane];
      if (thread.ops.size() > 0 && workers.contains(thread.process)) edit.shorten(lane, window, 1);
    }
  };
  Found found = study.weigh(cure, by_lane.total());
  if (!found) return found;
  const Tally::Group top = by_lane.top();
  const size_t threads = by_lane.groups().size();
  const Load& longest = loads[top.op];
  found->sentence =
      text("The data loader does not keep up: the loop spends {} of the time getting its batches{}.",
           study.share_of(top.total), study.graph.devices.empty() ? "" : ", and the GPU runs dry");
  found->evidence = {text("It is in {} for {}{}.", quoted(study.graph, longest.name),
                          readable_time(by_lane.total()),
                          threads > 1 ? text(", on {} threads", threads) : "")};
  if (!workers.empty()) {
    found->evidence.push_back(text(
        "It waits for {}. `timeloom stats -r cpu_sample_sum:python,osrt_sum` says what takes the time there.",
        count_of(workers.size(), "worker")));
  }
  show(study, *found, "The longest", longest.lane, longest.time);
  found->fix =
      "Load ahead on more workers (in PyTorch: num_workers, prefetch_factor, persistent_workers, "
      "pin_memory). If they have no cores left, decode once and cache the result, or decode on the GPU.";
  return found;
}

}  // namespace timeloom::analyze
