#include "analyze/lock_waits.h"

#include "analyze/words.h"

namespace timeloom::analyze {

GilTest::GilTest(const Graph& graph) : graph_(graph) {
  for (const Lane& lane : graph.lanes) {
    const trace::Attributes& facts = graph.run->track(lane.process).attributes;
    addresses_.emplace_back(facts.integer("gil").value_or(0), facts.integer("gil_size").value_or(0));
  }
}

bool GilTest::operator()(uint32_t op) const {
  const auto [first, size] = addresses_[graph_.lane_of(op)];
  return graph_.ops[op].value - first < size;
}

std::optional<Finding> weigh_waits(Study& study, const std::vector<uint32_t>& waits) {
  const Graph& graph = study.graph;
  Tally by_thread, all;
  for (const uint32_t at : waits) {
    by_thread.add(graph.lane_of(at), at, graph.ops[at].duration());
    all.add(0, at, graph.ops[at].duration());
  }
  if (all.total() < study.least) return std::nullopt;
  const Nanos full = study.machine.least_time(graph.lanes[by_thread.top().key].process, study.window);
  const Nanos most = std::min(length_of(study.window) - full, all.total());
  const auto cure = [waits](Edit& edit) {
    for (const uint32_t at : waits) edit.remove(at);
  };
  std::optional<Finding> found = study.weigh(cure, most);
  if (!found) return found;
  found->evidence = {text("{} of {} add up to {}.", count_of(all.count(), "wait"),
                          count_of(by_thread.groups().size(), "thread"), readable_time(all.total()))};
  if (found->gain == most && most < all.total()) {
    found->evidence.emplace_back("The gain ends where the machine's cores are full.");
  }
  const uint32_t longest = all.top().op;
  show(study, *found, "The longest", longest);
  found->evidence.back() += meanwhile(study, end_of(longest), graph.ops[longest].start);
  return found;
}

}  // namespace timeloom::analyze
