// Folded stacks: a line for each, with its frames from the outside in, and its weight.
#include <algorithm>

#include "base/format.h"
#include "base/text.h"
#include "export/stacks.h"

namespace timeloom::exports {

void write_folded(Job& job) {
  std::string path;
  // Where the path ended at each depth.
  std::vector<size_t> ends = {0};
  NameTree(job.run, read_profile(job)).walk([&](const NameTree::Node& node, size_t depth, uint64_t) {
    if (depth == 0) return true;
    ends.resize(depth);
    path.resize(ends.back());
    std::string name = printable(node.name);
    std::ranges::replace(name, ';', ':');
    path.append(depth > 1 ? ";" : "")
        .append(name)
        .append((node.flags & trace::Frame::in_kernel) != 0 ? "_[k]" : "");
    ends.push_back(path.size());
    if (node.self > 0) job.output.write(text("{} {}\n", path, node.self));
    return true;
  });
}

}  // namespace timeloom::exports
