#include "record/gpu/graph_nodes.h"

namespace timeloom::record {
namespace {

constexpr size_t generation = size_t{1} << 20;

}  // namespace

std::shared_ptr<GraphNodes::Ranges> GraphNodes::read(std::string_view bytes) {
  auto read = std::make_shared<Ranges>();
  while (bytes.size() >= sizeof(wire::OpenRange)) {
    const auto open = load<wire::OpenRange>(bytes.data());
    const std::string_view text = bytes.substr(sizeof open, open.details.name_size);
    bytes.remove_prefix(sizeof open + text.size());
    if (!annotations_.keeps(open.head.aux())) continue;
    read->ranges.push_back({memory_.domain_name(open.head.aux()),
                            text.empty() ? memory_.name(open.head.name()) : std::string(text),
                            recording_.clock.to_nanos(open.start)});
  }
  return read;
}

void GraphNodes::keep(uint64_t node, std::shared_ptr<Ranges> ranges) {
  if (young_.size() == generation) old_ = std::exchange(young_, {});
  young_[node] = std::move(ranges);
}

std::shared_ptr<GraphNodes::Ranges> GraphNodes::find(uint64_t node) {
  if (const auto found = young_.find(node); found != young_.end()) return found->second;
  const auto found = old_.extract(node);
  if (found) keep(node, found.mapped());
  return found ? found.mapped() : nullptr;
}

void GraphNodes::add(const wire::gpu::Node& record, std::string_view ranges) {
  // A copy is made when the graph is instantiated, under other ranges.
  if (record.original != 0) return keep(record.node, find(record.original));
  if (ranges != last_bytes_) last_ = read(last_bytes_ = ranges);
  keep(record.node, last_);
}

trace::StackId GraphNodes::ranges_of(uint64_t node) {
  const std::shared_ptr<Ranges> found = node != 0 ? find(node) : nullptr;
  if (!found) return trace::StackId::none;
  trace::Writer& writer = recording_.writer;
  if (std::exchange(found->segment, writer.segment()) != writer.segment()) {
    found->stack = trace::StackId::none;
    for (const Range& range : found->ranges) {
      found->stack = writer.intern(trace::Frame{.caller = found->stack,
                                                .function = writer.intern(range.name),
                                                .module = writer.intern(range.domain),
                                                .address = static_cast<uint64_t>(range.start)});
    }
  }
  return found->stack;
}

}  // namespace timeloom::record
