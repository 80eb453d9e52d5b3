#include "export/stacks.h"
#include "view/json_out.h"

namespace timeloom::exports {

std::string flame_json(trace::Run& run, bool is_sampled, trace::Interval window) {
  constexpr size_t most_nodes = 20'000;
  constexpr size_t longest_name = 1000;
  const NameTree tree(run, read_profile(run, is_sampled, window));
  // Doubles the least weight until few enough nodes have it.
  uint64_t least = std::max<uint64_t>(tree.root().total / 100'000, 1);
  for (size_t count = 0;; least *= 2, count = 0) {
    tree.walk([&](const NameTree::Node& node, size_t, uint64_t) {
      return node.total >= least && ++count <= most_nodes;
    });
    if (count <= most_nodes || least > tree.root().total / 2) break;
  }
  view::JsonOut out;
  out.open('{').add("unit", tree.unit()).open("nodes", '[');
  tree.walk([&](const NameTree::Node& node, size_t depth, uint64_t) {
    if (node.total < least) return false;
    out.list(view::shortened(node.name, longest_name), depth, node.total, node.self, node.flags);
    return true;
  });
  return out.close(']').close('}').take();
}

}  // namespace timeloom::exports
