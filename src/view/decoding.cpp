// The part of the store that turns a block into a sheet.
#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <numeric>

#include "trace/standard_types.h"
#include "view/store.h"

namespace timeloom::view {
namespace {

using trace::Event;

float counter_value(const trace::Column& column, uint64_t bits) {
  const double value = column.kind == trace::ColumnKind::real ? std::bit_cast<double>(bits)
                       : column.kind == trace::ColumnKind::integer
                           ? static_cast<double>(static_cast<int64_t>(bits))
                           : static_cast<double>(bits);
  return std::isnan(value) ? 0 : static_cast<float>(std::clamp<double>(value, -FLT_MAX, FLT_MAX));
}

}  // namespace

// Importers have no order to go by, and leave the column at 0.
bool Store::states_depths(BlockId id, const trace::Type& type) const {
  const trace::Attributes& file = run_.files()[directory_.segments()[id.segment].file]->attributes();
  return type.column("depth") && !file.get("sources").empty() && file.get("imported_from").empty();
}

void Store::fill_pieces(trace::Batch& batch, LayerKind kind) {
  const trace::Type& type = batch.type();
  const trace::Field colors = batch.field("color");
  Paint paint = {batch.type_id()};
  uint16_t paint_id = paint_of(paint);
  if (pieces_.size() < batch.size()) pieces_.resize(batch.size());
  const std::span<Piece> pieces(pieces_.data(), batch.size());
  for (size_t i = 0; const Event& event : batch.events()) {
    if (paint.color != static_cast<uint32_t>(colors[i]) || paint.flags != event.flags) [[unlikely]] {
      paint = {batch.type_id(), static_cast<uint32_t>(colors[i]), event.flags};
      paint_id = paint_of(paint);
    }
    const auto length = static_cast<float>(event.duration());
    pieces_[i] = {
        event.start, event.end, event.name, 1, length, length, 0, paint_id, static_cast<uint16_t>(i)};
    ++i;
  }
  if (kind == LayerKind::counter && !type.columns.empty()) {
    const size_t column = type.column("value").value_or(0);
    const trace::Field values = batch.field(column);
    for (Piece& piece : pieces) {
      piece.amount = piece.high = piece.low = counter_value(type.columns[column], values[piece.index]);
    }
  } else if (kind == LayerKind::state) {
    const trace::Field sums = batch.field(trace::thread_state::running);
    const trace::StringId running = run_.names().intern(trace::thread_state::running);
    for (Piece& piece : pieces) {
      if (piece.name != running || sums) piece.amount = static_cast<float>(sums[piece.index]);
    }
  } else if (const std::optional<size_t> weight = type.column("weight");
             weight && kind == LayerKind::sample) {
    const trace::Field weights = type.columns[*weight].unit == "ns" ? batch.field(weight) : trace::Field();
    for (Piece& piece : pieces) piece.amount = static_cast<float>(weights[piece.index]);
  }
}

void Store::choose_levels(BlockId id, trace::Batch& batch) {
  event_levels_.assign(batch.size(), 0);
  if (batch.type().shape != trace::Shape::span) return;
  if (const auto known = levels_.find(id); known != levels_.end()) {
    std::ranges::copy(known->second, event_levels_.begin());
    return;
  }
  if (states_depths(id, batch.type())) {
    const trace::Field depths = batch.field("depth");
    for (size_t i = 0; i < batch.size(); ++i) {
      event_levels_[i] = static_cast<uint8_t>(std::min(depths[i], deepest_level));
    }
    return;
  }
  const std::span<const Event> events = batch.events();
  const auto overlaps = [](const Event& a, const Event& b) { return a.track == b.track && b.start < a.end; };
  if (std::ranges::adjacent_find(events, overlaps) == events.end()) return;
  std::vector<uint32_t> order(events.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(
      order, {}, [&](uint32_t i) { return std::tuple(events[i].track, events[i].start, -events[i].end); });
  const LevelChooser fresh(layers_[layers_.of(batch.type_id())].nests);
  LevelChooser chooser = fresh;
  for (trace::TrackId track{}; const uint32_t i : order) {
    if (std::exchange(track, events[i].track) != track) chooser = fresh;
    event_levels_[i] = chooser.place({events[i].start, events[i].end});
  }
}

void Store::add_row(Sheet& sheet, uint32_t row, std::span<const uint32_t> indexes) {
  uint32_t levels = 0;
  for (const uint32_t i : indexes) {
    by_level_[event_levels_[i]].push_back(i);
    levels = std::max<uint32_t>(levels, event_levels_[i] + 1);
  }
  for (uint32_t level = 0; level < levels; ++level) {
    sheet.add({row, static_cast<uint8_t>(level), layers_[rows_[row].layer].kind == LayerKind::counter},
              pieces_, by_level_[level]);
    by_level_[level].clear();
    // Only the first few levels keep their memory, or each might come to hold room for a whole block.
    if (level >= 8) by_level_[level].shrink_to_fit();
  }
  if (levels > rows_[row].levels) {
    rows_[row].levels = levels;
    ++revision_;
  }
}

Sheet Store::decode(BlockId id) {
  Sheet sheet;
  trace::Batch* batch = directory_.read(id.segment, id.block);
  if (batch == nullptr || layers_.of(batch->type_id()) == Layers::none) return sheet;
  const LayerKind kind = layers_[layers_.of(batch->type_id())].kind;
  fill_pieces(*batch, kind);
  choose_levels(id, *batch);

  const std::span<const Event> events = batch->events();
  std::vector<uint32_t> order(events.size());
  std::iota(order.begin(), order.end(), 0);
  const auto key_of = [&](uint32_t i) {
    return std::pair(events[i].track, kind == LayerKind::counter ? events[i].name : trace::StringId::empty);
  };
  if (kind == LayerKind::counter) std::ranges::stable_sort(order, {}, key_of);
  if (kind == LayerKind::loss) {
    // Notes and what has no time are for the summary.
    const trace::Field severities = batch->field("severity");
    const trace::StringId warning = run_.names().intern("warning");
    std::erase_if(order, [&](uint32_t i) {
      return severities.string(i) != warning || (events[i].start == 0 && events[i].end == 0);
    });
  }
  sheet.reserve(order.size());
  for (auto first = order.begin(); first != order.end();) {
    const auto key = key_of(*first);
    const auto last = std::find_if(first, order.end(), [&](uint32_t i) { return key_of(i) != key; });
    add_row(sheet, row_of(key.first, batch->type_id(), key.second), {first, last});
    first = last;
  }
  return sheet;
}

}  // namespace timeloom::view
