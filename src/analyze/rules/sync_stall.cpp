// The host waits for the GPU at each turn of a loop, so the queue is empty while it prepares the next.
#include "analyze/rules/rules.h"

namespace timeloom::analyze {

Found sync_stall(Study& study) {
  const Graph& graph = study.graph;
  const auto reads_result = [&graph](const Edge& edge) {
    const Op& work = graph.ops[op_of(edge.from)];
    return work.kind == Kind::copy && graph.transfer(work).direction == graph::Transfer::to_host;
  };
  std::vector<uint32_t> waits = study.all(Kind::gpu_wait);
  std::erase_if(waits, [&](uint32_t at) {
    return !graph.is_linked_wait(at) || std::ranges::any_of(graph.edges_to(end_of(at)), reads_result);
  });
  if (waits.size() < fewest_turns) return std::nullopt;
  const Nanos idle = study.idle_time();
  Found found = study.weigh([waits](Edit& edit) { release_but_last(edit, waits); }, idle);
  if (!found) return found;
  Tally tally;
  for (const uint32_t at : waits) tally.add(graph.ops[at].name, at, graph.ops[at].duration());
  const Tally::Group top = tally.top();
  found->sentence =
      text("The host stalls in {} {}. After each, the GPU is idle until the next work is launched.",
           quoted(graph, top), times(top.count));
  found->evidence = {text("The host waits in {}.", list_names(graph, tally)),
                     text("The GPU is idle for {} of the time.", study.share_of(idle))};
  show(study, *found, "The longest wait", top.op);
  found->fix =
      "Work in one stream runs in order with no wait. Synchronise only where the host reads a result, and "
      "order streams with events. To time kernels, use events or this profiler.";
  const auto follows_upload = [&graph](uint32_t at) {
    const uint32_t copy = graph.ops[at - 1].partner;
    return copy != none && graph.ops[copy].kind == Kind::copy &&
           graph.transfer(graph.ops[copy]).direction == graph::Transfer::to_device;
  };
  if (std::ranges::count_if(waits, follows_upload) > std::ssize(waits) / 2) {
    found->fix =
        "Most of these waits follow a copy to the GPU, which needs none. In PyTorch that is .to(device) or "
        ".cuda(): pass non_blocking=True, or make the tensor on the GPU once.";
  }
  if (has_any(graph.text(graph.ops[top.op].name), {"Present", "SwapBuffers", "AcquireNextImage"})) {
    found->fix =
        "Keep two or three frames in flight, each with its own fence and buffers. If the present itself "
        "blocks, the display sets the pace: try more images, or another present mode or swap interval. "
        "`timeloom stats -r frame_sum` says what bounds the frames, and counts the stutters.";
  }
  return found;
}

}  // namespace timeloom::analyze
