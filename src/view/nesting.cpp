#include "view/nesting.h"

#include <algorithm>

#include "base/sorter.h"

namespace timeloom::view {
namespace {

// Calls, GPU work and states hardly ever overlap one of another block, so a flood of them is not worth the
// sort.
constexpr uint64_t most_flat_events = 2'000'000;

struct Span {
  trace::TrackId track;
  uint32_t layer;
  trace::Interval time;
  uint32_t block;  // its place among those that are read
  uint16_t index;
  bool nests;
  auto key() const { return std::tuple(uint64_t{number(track)} << 32 | layer, time.start, -time.end); }
};

std::vector<bool> types_to_sort(Store& store, size_t first_segment) {
  const Store::Turn turn(store);
  trace::Run& run = store.run();
  std::vector<uint64_t> counts(store.layers().size());
  for (uint32_t id = 0; id < run.types().size(); ++id) {
    const uint32_t layer = store.layers().of(trace::TypeId{id});
    if (layer != Layers::none) counts[layer] += run.count(trace::TypeId{id});
  }
  bool are_depths_stated = true;
  for (auto segment = static_cast<uint32_t>(first_segment); segment < store.directory().segments().size();
       ++segment) {
    are_depths_stated &= store.states_depths({segment, 0}, {.columns = {{"depth"}}});
  }
  std::vector<bool> wanted;
  for (uint32_t id = 0; const trace::Type& type : run.types()) {
    const uint32_t layer = store.layers().of(trace::TypeId{id++});
    const bool is_drawn = layer != Layers::none && type.shape == trace::Shape::span;
    const LayerKind kind = is_drawn ? store.layers()[layer].kind : LayerKind::state;
    const bool is_flat = kind == LayerKind::call || kind == LayerKind::work;
    wanted.push_back(kind != LayerKind::state && (!is_flat || counts[layer] <= most_flat_events) &&
                     !(are_depths_stated && type.column("depth")));
  }
  return wanted;
}

}  // namespace

void find_levels(Store& store, size_t first_segment, const Check& check) {
  const std::vector<bool> wanted = types_to_sort(store, first_segment);
  struct Levels {
    BlockId id;
    size_t count;
    std::vector<uint8_t> values;
  };
  std::vector<Levels> blocks;
  Sorter<Span> sorted;
  std::vector<Span> spans;
  const Store::Scan scan = {[&wanted](trace::TypeId type) { return wanted[number(type)]; }, {}, false, check};
  store.scan_segments(scan, [&](uint32_t segment) {
    if (segment < first_segment) return;
    store.scan_blocks(segment, scan, [&](BlockId id, trace::Batch& batch) {
      if (store.states_depths(id, batch.type())) return;
      const uint32_t layer = store.layers().of(batch.type_id());
      for (uint32_t index = 0; const trace::Event& event : batch.events()) {
        spans.push_back({event.track,
                         layer,
                         {event.start, event.end},
                         static_cast<uint32_t>(blocks.size()),
                         static_cast<uint16_t>(index++),
                         store.layers()[layer].nests});
      }
      blocks.push_back({id, batch.size()});
    });
    // Outside a turn, since it may sort and write.
    for (const Span& span : spans) sorted.add(span);
    spans.clear();
  });

  LevelChooser chooser(true);
  std::pair<trace::TrackId, uint32_t> row;
  size_t done = 0;
  sorted.for_each([&](const Span& span) {
    if (++done % trace::max_block_events == 0 && check) check();
    if (std::exchange(row, {span.track, span.layer}) != row) chooser = LevelChooser(span.nests);
    if (const uint8_t level = chooser.place(span.time); level != 0) {
      blocks[span.block].values.resize(blocks[span.block].count);
      blocks[span.block].values[span.index] = level;
    }
  });
  const Store::Turn turn(store);
  for (Levels& block : blocks) store.set_levels(block.id, std::move(block.values));
}

}  // namespace timeloom::view
