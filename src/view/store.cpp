#include "view/store.h"

#include <algorithm>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"

namespace timeloom::view {

using trace::TrackId;
using trace::TypeId;

std::string text_of(EventId id) { return text("{}.{}.{}", id.block.segment, id.block.block, id.index); }

EventId parse_event_id(std::string_view given) {
  std::vector<uint32_t> numbers;
  for (const std::string_view part : split(given, '.')) {
    numbers.push_back(
        static_cast<uint32_t>(std::min<uint64_t>(parse_integer(part).value_or(-1), UINT32_MAX)));
  }
  if (numbers.size() != 3) throw wrong_call("an event's id is three numbers, as in 3.17.250.");
  return {{numbers[0], numbers[1]}, numbers[2]};
}

Store::Turn::Turn(Store& store) : store_(store) {
  std::unique_lock lock(store.mutex_);
  const uint64_t turn = store.turns_asked_++;
  store.next_turn_.wait(lock, [&] { return store.turns_over_ == turn; });
}

Store::Turn::~Turn() {
  const std::lock_guard lock(store_.mutex_);
  ++store_.turns_over_;
  store_.next_turn_.notify_all();
}

Store::Store(trace::Run run)
    : run_(std::move(run)), directory_(run_), own_segments_(directory_.segments().size()) {
  // The file of each rank has its own tracks for the host and the GPUs that it shares with others.
  std::map<std::pair<bool, std::string_view>, TrackId> firsts;
  for (const trace::Track& track : run_.tracks()) {
    const bool is_host = track.kind == trace::track_kind::host;
    const std::string_view name = is_host ? std::string_view(track.name) : track.attributes.get("uuid");
    const bool is_shared = is_host || (track.kind == trace::track_kind::device && !name.empty());
    const TrackId id{static_cast<uint32_t>(shown_on_.size())};
    shown_on_.push_back(is_shared ? firsts.try_emplace({is_host, name}, id).first->second : id);
  }
  take_in_files();
}

void Store::add_derived(Fd file) {
  const size_t own_tracks = run_.tracks().size();
  run_.add_file("the projection", std::move(file));
  directory_.add_new_files();
  for (size_t id = own_tracks; id < run_.tracks().size(); ++id) {
    shown_on_.push_back(
        TrackId{static_cast<uint32_t>(run_.tracks()[id].attributes.integer("shows").value_or(0))});
  }
  take_in_files();
}

void Store::take_in_files() {
  layers_.add_new_types(run_);

  while (outlines_.size() < directory_.segments().size()) outlines_.push_back(read_outline(outlines_.size()));
}

Store::Outline Store::read_outline(size_t segment) {
  Outline outline;
  const auto summary = directory_.summary(segment);
  if (!summary) {
    // The last segment of a recording with no end may hold any time.
    const trace::Interval own = directory_.segments()[segment].time;
    const trace::Interval file = run_.files()[directory_.segments()[segment].file]->time();
    if (own.overlaps(file) && !file.empty()) {
      time_.include({std::max(own.start, file.start), std::min(own.end, file.end)});
    }
    return outline;
  }
  std::vector<TypeId>& types = outline.types.emplace();
  for (const trace::TrackSummary& part : *summary) {
    types.push_back(part.type);
    const uint32_t layer = layers_.of(part.type);
    // The summary has neither which diagnostics are losses, nor the names of counters.
    if (layer == Layers::none || layers_[layer].kind == LayerKind::loss || part.time.empty()) continue;
    time_.include(part.time);
    if (layers_[layer].kind == LayerKind::work) work_time_.include(part.time);
    if (layers_[layer].kind == LayerKind::counter) continue;
    const Piece band = {.start = part.time.start,
                        .end = part.time.end,
                        .count = static_cast<uint32_t>(std::clamp<uint64_t>(part.count, 1, UINT32_MAX)),
                        .amount = static_cast<float>(part.busy),
                        .high = static_cast<float>(part.longest),
                        .paint = paint_of({part.type})};
    outline.sheet.add({row_of(part.track, part.type, {})}, {&band, 1});
  }
  outline.sheet.shrink();
  std::ranges::sort(types);
  types = {types.begin(), std::ranges::unique(types).begin()};
  types.shrink_to_fit();
  return outline;
}

uint32_t Store::row_of(TrackId track, TypeId type, trace::StringId name) {
  const uint32_t layer = layers_.of(type);
  const auto [found, is_new] = row_ids_.try_emplace({shown_on(track), layer, name}, rows_.size());
  if (is_new) {
    rows_.push_back({shown_on(track), layer, name, type});
    ++revision_;
  }
  return found->second;
}

// When they run out, which takes 65,536 colours, an event gets another of its type's, or else any.
uint16_t Store::paint_of(Paint paint) {
  const auto near = paint_ids_.lower_bound(paint);
  if (near != paint_ids_.end() && near->first == paint) return near->second;
  if (paints_.size() > UINT16_MAX) {
    return (near != paint_ids_.end() && near->first.type == paint.type) || near == paint_ids_.begin()
               ? near->second
               : std::prev(near)->second;
  }
  paints_.push_back(paint);
  return paint_ids_[paint] = static_cast<uint16_t>(paints_.size() - 1);
}

void Store::scan_segments(const Scan& scan, const std::function<void(uint32_t)>& visit) {
  std::vector<std::pair<trace::Interval, uint32_t>> chosen;
  {
    const Turn turn(*this);
    for (uint32_t i = 0; i < outlines_.size(); ++i) {
      const trace::Interval time = directory_.segments()[i].time;
      const auto& types = outlines_[i].types;
      if (time.overlaps(scan.window) && (!types || std::ranges::any_of(*types, scan.wants))) {
        chosen.emplace_back(time, i);
      }
    }
  }
  std::ranges::stable_sort(chosen, {}, [&scan](const auto& segment) {
    return scan.is_backwards ? -segment.first.end : segment.first.start;
  });
  for (const auto& [time, segment] : chosen) {
    if (time.overlaps(scan.window)) visit(segment);
  }
}

void Store::scan_blocks(uint32_t segment, const Scan& scan,
                        const std::function<void(BlockId, trace::Batch&)>& visit) {
  std::vector<std::pair<trace::Interval, uint32_t>> chosen;
  {
    const Turn turn(*this);
    const trace::Directory::Entries entries = directory_.blocks(segment);
    for (uint32_t i = 0; i < entries->size(); ++i) {
      if (scan.wants((*entries)[i].type)) chosen.emplace_back((*entries)[i].time, i);
    }
  }
  if (scan.is_backwards) std::ranges::reverse(chosen);
  for (const auto& [time, block] : chosen) {
    if (!time.overlaps(scan.window)) continue;
    if (scan.check) scan.check();
    const Turn turn(*this);
    if (trace::Batch* batch = directory_.read(segment, block)) visit({segment, block}, *batch);
  }
}

void Store::scan(const Scan& scan, const std::function<void(BlockId, trace::Batch&)>& visit) {
  scan_segments(scan, [&](uint32_t segment) { scan_blocks(segment, scan, visit); });
}

trace::Batch& Store::batch_of(EventId id) {
  const auto [segment, block] = id.block;
  const bool is_there = segment < outlines_.size() && block < directory_.blocks(segment)->size();
  trace::Batch* batch = is_there ? directory_.read(segment, block) : nullptr;
  if (batch == nullptr || id.index >= batch->size()) {
    throw wrong_call(text("the trace has no event {}.", text_of(id)));
  }
  return *batch;
}

std::shared_ptr<const Sheet> Store::cached(BlockId id) {
  constexpr size_t most_pieces = size_t{3} << 19;
  // An entry costs about as much as this many pieces.
  constexpr size_t overhead = 8;
  if (const auto found = cache_places_.find(id); found != cache_places_.end()) {
    cache_.splice(cache_.begin(), cache_, found->second);
    return cache_.front().sheet;
  }
  cache_.push_front({id, std::make_shared<Sheet>(decode(id))});
  cache_places_[id] = cache_.begin();
  for (cached_pieces_ += cache_.front().sheet->size() + overhead; cached_pieces_ > most_pieces;
       cache_.pop_back()) {
    cached_pieces_ -= cache_.back().sheet->size() + overhead;
    cache_places_.erase(cache_.back().id);
  }
  return cache_.front().sheet;
}

std::optional<Store::Spot> Store::spot_of(EventId id) {
  const size_t count = batch_of(id).size();
  const Sheet& sheet = *cached(id.block);
  std::vector<Spot>& spots = cache_.front().spots;
  if (spots.empty()) {
    spots.resize(count);
    for (const Lane& lane : sheet.lanes()) {
      for (const Piece& piece : sheet.pieces(lane)) spots[piece.index] = {lane.row, lane.level};
    }
  }
  return spots[id.index].row != Spot().row ? std::optional(spots[id.index]) : std::nullopt;
}

void Store::count(const Sheet& sheet) {
  for (const Lane& lane : sheet.lanes()) {
    Row& row = rows_[lane.row];
    for (const Piece& piece : sheet.pieces(lane)) {
      if (layers_[row.layer].kind == LayerKind::loss && piece.end > piece.start) {
        time_.include({piece.start, piece.end});
      }
      row.count += piece.count;
      row.busy += lane.level == 0 && !lane.is_counter ? piece.amount : 0;
      row.low = std::min(row.low, piece.low);
      row.high = std::max(row.high, piece.high);
    }
  }
}

void Store::set_levels(BlockId id, std::vector<uint8_t> levels) {
  levels_[id] = std::move(levels);
  cache_.clear();
  cache_places_.clear();
  cached_pieces_ = 0;
}

}  // namespace timeloom::view
