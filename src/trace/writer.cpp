#include "trace/writer.h"

#include <algorithm>

#include "base/error.h"
#include "trace/checkpoint.h"
#include "trace/definitions.h"

namespace timeloom::trace {

Writer::Writer(Sink sink, Attributes run, WriterLimits limits)
    : sink_(std::move(sink)),
      run_(std::move(run)),
      limits_(limits),
      index_([this](const BlockHeader& header, std::string_view payload) { return emit(header, payload); },
             limits.index_fan_out),
      offset_(signature_size) {
  sink_(file_signature());
  begin_segment();
}

void Writer::start_file(Sink sink, Attributes run, Nanos zero, WriterLimits limits) {
  // What is buffered has the names of the segment that ends here.
  sink_ = [](const std::string&) {};
  close_segment();
  sink_ = std::move(sink);
  run_ = std::move(run);
  zero_ = zero;
  limits_ = limits;
  index_.clear();
  offset_ = signature_size;
  segments_of_earlier_files_ = segment_;
  event_counts_.clear();
  open_.clear();
  open_changed_.clear();
  now_.reset();
  sink_(file_signature());
  begin_segment();
  define_living_tracks();
}

Interval Writer::in_file(Interval time) const { return {time.start - zero_, time.end - zero_}; }

void Writer::put_pair(TrackId clock, ClockPair pair) {
  put_clock_pair(definitions_, clock, {pair.own - zero_, pair.trace - zero_});
}

size_t Writer::count_tracks(std::string_view kind) const {
  return static_cast<size_t>(std::ranges::count_if(tracks_, [kind](const auto& entry) {
    return entry.second.track.kind == kind && entry.second.track.attributes.get("end").empty();
  }));
}

void Writer::define_living_tracks() {
  for (const auto& [id, state] : tracks_) {
    if (state.track.attributes.get("end").empty()) edited_.insert(id);
  }
  write_definitions();
}

uint64_t Writer::emit(BlockHeader header, std::string_view payload) {
  header.segment = segment_ - segments_of_earlier_files_;
  segment_time_.include(header.time);
  std::string block = make_block(header, payload, limits_.effort);
  const uint64_t offset = std::exchange(offset_, offset_ + block.size());
  sink_(std::move(block));
  return offset;
}

TypeId Writer::declare(const Type& type) {
  std::string key;
  put_type(key, TypeId{}, type);
  const auto [found, added] = type_ids_.try_emplace(key, TypeId{static_cast<uint32_t>(types_.size())});
  if (added) types_.push_back({type, EventBuffer(type)});
  return found->second;
}

TrackId Writer::add_track(Track track) {
  const TrackId id{++last_track_};
  tracks_[id].track = std::move(track);
  edited_.insert(id);
  return id;
}

Track& Writer::edit_track(TrackId id) {
  TrackState& state = tracks_.at(id);
  state.defined_in = 0;
  edited_.insert(id);
  return state.track;
}

void Writer::retire_track(TrackId id) {
  set_open(id, {});
  retired_.push_back(id);
}

void Writer::add_clock_pair(TrackId clock, ClockPair pair) {
  define(clock);
  clocks_[clock].add(pair);
  put_pair(clock, pair);
}

void Writer::add(TypeId type, const Event& event, std::initializer_list<uint64_t> values) {
  if (values.size() != types_[number(type)].type.columns.size()) {
    throw Error("internal error: wrong number of values for " + types_[number(type)].type.name);
  }
  add(type, event, values.begin());
}

void Writer::set_open(TrackId track, std::vector<Open> spans) {
  const auto found = open_.find(track);
  if (found == open_.end() ? spans.empty() : found->second == spans) return;
  open_[track] = std::move(spans);
  open_changed_.insert(track);
}

void Writer::define(TypeId id) {
  TypeState& state = types_[number(id)];
  if (std::exchange(state.defined_in, segment_) != segment_) put_type(definitions_, id, state.type);
}

void Writer::define(TrackId id) {
  const auto found = tracks_.find(id);
  if (found == tracks_.end() || std::exchange(found->second.defined_in, segment_) == segment_) return;
  Track track = found->second.track;
  for (const char* key : {"start", "end"}) {
    if (const auto time = zero_ != 0 ? track.attributes.integer(key) : std::nullopt) {
      track.attributes.set(key, *time - zero_);
    }
  }
  for (const TrackId other : {track.parent, track.owner, track.clock}) define(other);
  put_track(definitions_, id, track);
  if (const auto clock = clocks_.find(id); clock != clocks_.end()) {
    const std::span<const ClockPair> pairs = clock->second.pairs();
    for (const ClockPair pair : pairs.last(std::min<size_t>(pairs.size(), 2))) {
      put_pair(id, pair);
    }
  }
}

void Writer::write_definitions() {
  for (const TrackId id : std::exchange(edited_, {})) define(id);
  if (!definitions_.empty()) {
    summary_.definitions.push_back(emit({.kind = BlockKind::definitions}, definitions_));
    definitions_.clear();
  }
  for (std::string names; !(names = names_.take_unwritten()).empty();) {
    emit({.kind = BlockKind::names}, names);
  }
}

Interval Writer::on_trace_clock(const TrackSummary& summary) const {
  if (clocks_.empty()) return summary.time;
  const auto clock = clocks_.find(track(summary.track).clock);
  if (clock == clocks_.end()) return summary.time;
  return {clock->second.map(summary.time.start), clock->second.map(summary.time.end)};
}

void Writer::write_events(TypeId id) {
  TypeState& state = types_[number(id)];
  define(id);
  for (size_t i = 0; i < state.type.columns.size(); ++i) {
    if (state.type.columns[i].kind != ColumnKind::track) continue;
    for (const uint64_t value : state.buffer.values(i)) define(TrackId{static_cast<uint32_t>(value)});
  }
  BlockHeader header{.kind = BlockKind::events, .type = number(id)};
  header.count = static_cast<uint32_t>(state.buffer.size());
  event_counts_[state.type.source] += header.count;
  for (const TrackSummary& part : state.buffer.encode(payload_, zero_)) {
    define(part.track);
    const Interval time = in_file(on_trace_clock(part));
    if (state.type.shape != Shape::row) header.time.include(time);
    TrackSummary& whole = track_summaries_.try_emplace({part.track, id}, part.track, id).first->second;
    whole.time.include(time);
    whole.count += part.count;
    whole.busy = std::min(whole.busy + part.busy, whole.time.end - whole.time.start);
    whole.longest = std::max(whole.longest, part.longest);
  }
  write_definitions();
  emit(header, payload_);
}

void Writer::flush() {
  for (uint32_t id = 0; id < types_.size(); ++id) {
    if (types_[id].buffer.size() > 0) define(TypeId{id});
  }
  for (uint32_t id = 0; id < types_.size(); ++id) {
    if (types_[id].buffer.size() > 0) write_events(TypeId{id});
  }
  write_definitions();
  for (const TrackId id : std::exchange(retired_, {})) {
    tracks_.erase(id);
    clocks_.erase(id);
  }
}

void Writer::write_checkpoint() {
  if (!now_) return;
  OpenSpans changes;
  for (const TrackId id : std::exchange(open_changed_, {})) {
    std::vector<OpenSpan>& spans = changes[id];
    for (const Open& span : open_[id]) {
      define(id);
      define(span.type);
      spans.push_back({span.type, span.start - zero_, intern(span.name), span.values});
    }
    if (spans.empty()) open_.erase(id);
  }
  write_definitions();
  emit({.kind = BlockKind::checkpoint, .time = in_file({*now_, *now_})}, encode_checkpoint(changes));
}

void Writer::checkpoint(Nanos now) {
  now_ = now;
  flush();
  write_checkpoint();
}

bool Writer::segment_is_full() const {
  // The summary is in memory until the segment ends.
  constexpr size_t most_summary_rows = size_t{1} << 16;
  return segment_events_ >= limits_.segment_events || track_summaries_.size() >= most_summary_rows ||
         offset_ + names_.bytes() >= opening_bytes_ + limits_.segment_bytes;
}

void Writer::begin_segment() {
  ++segment_;
  names_ = Names();
  summary_ = {.offset = offset_};
  segment_time_ = Interval::nothing();
  segment_events_ = 0;
  put_run(definitions_, run_);
  for (const auto& [id, spans] : open_) open_changed_.insert(id);
  // They serve only for estimates here.
  for (auto& [id, clock] : clocks_) clock.keep_last(4096);
  if (limits_.repeats_tracks) define_living_tracks();
  write_definitions();
  write_checkpoint();
  opening_bytes_ = offset_ + names_.bytes();
}

void Writer::close_segment() {
  flush();
  std::vector<uint64_t> counts(types_.size());
  for (const auto& [key, summary] : std::exchange(track_summaries_, {})) {
    summary_.tracks.push_back(summary);
    counts[number(summary.type)] += summary.count;
  }
  // Only a type that stays busy keeps its memory.
  for (size_t id = 0; id < types_.size(); ++id) {
    if (counts[id] < max_block_events) types_[id].buffer.release();
  }
  const Interval time = segment_time_;
  index_.add({emit({.kind = BlockKind::summary, .time = time}, encode_summary(summary_)), time});
}

void Writer::end_segment() {
  close_segment();
  begin_segment();
}

void Writer::finish() {
  close_segment();
  index_.finish();
}

}  // namespace timeloom::trace
