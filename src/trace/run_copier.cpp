#include "trace/run_copier.h"

#include <algorithm>

namespace timeloom::trace {

Attributes merged_attributes(const Run& run) {
  const TraceFile& earliest = run.earliest_file();
  Attributes merged;
  for (const auto& item : earliest.attributes().items()) {
    const bool is_of_all = std::ranges::all_of(
        run.files(), [&item](const auto& file) { return file->attributes().get(item.first) == item.second; });
    if (is_of_all || item.first.ends_with("_ns")) merged.set(item.first, item.second);
  }
  return merged.set("writer", "timeloom " TIMELOOM_VERSION);
}

Track merged_track(const Run& run, TrackId id) {
  Track track = run.track(id);
  track.clock = TrackId::none;
  if (track.attributes.integer("start")) track.attributes.set("start", run.lifetime(id).start);
  if (track.attributes.integer("end")) track.attributes.set("end", run.lifetime(id).end);
  return track;
}

RunCopier::RunCopier(Run& run, Writer& writer, const std::function<bool(TrackId)>& is_kept)
    : run_(run), writer_(writer), names_(run.names(), writer), tracks_(run.tracks().size()) {
  for (uint32_t id = 1; id < tracks_.size(); ++id) {
    if (is_kept(TrackId{id})) tracks_[id] = writer_.add_track(merged_track(run_, TrackId{id}));
  }
  for (const TrackId id : tracks_) {
    if (id == TrackId::none) continue;
    Track& track = writer_.edit_track(id);
    for (TrackId* other : {&track.parent, &track.owner}) *other = tracks_[number(*other)];
  }
}

TrackId RunCopier::any_host() {
  const auto host = std::ranges::find(run_.tracks(), track_kind::host, &Track::kind);
  const TrackId copied = host != run_.tracks().end() ? tracks_[host - run_.tracks().begin()] : TrackId::none;
  return copied != TrackId::none ? copied : writer_.add_track({track_kind::host});
}

uint64_t RunCopier::copy_value(ColumnKind kind, const Field& field, size_t row) {
  if (kind == ColumnKind::string) return number(names_(field.string(row)));
  if (kind == ColumnKind::stack) return number(names_(field.stack(row)));
  return kind == ColumnKind::track ? number(tracks_[field[row]]) : field[row];
}

uint64_t RunCopier::copy(Batch& batch, std::span<const uint32_t> rows, Interval window) {
  const std::vector<Column>& columns = batch.type().columns;
  const TypeId type = writer_.declare(batch.type());
  std::vector<Field> fields(columns.size());
  for (size_t i = 0; i < columns.size(); ++i) fields[i] = batch.field(i);
  const std::span<const Event> events = batch.events();
  // A block is smallest with its spans in the order that they end, which is how a recorder gets them.
  std::vector<uint32_t> order(rows.begin(), rows.end());
  const auto key = [events](uint32_t row) { return std::pair(events[row].track, events[row].end); };
  if (!std::ranges::is_sorted(order, {}, key)) std::ranges::stable_sort(order, {}, key);
  std::vector<uint64_t> values(columns.size());
  uint64_t copied = 0;
  for (const uint32_t row : order) {
    Event event = events[row];
    event.track = tracks_[number(event.track)];
    if (event.track == TrackId::none) continue;
    if (row % 64 == 0 && writer_.segment_is_full()) writer_.end_segment();
    if (event.start < window.start) event.flags |= began_before;
    if (event.end > window.end) event.flags |= unfinished;
    event.start = std::max(event.start, window.start);
    event.end = std::min(event.end, window.end);
    event.name = names_(event.name);
    for (size_t i = 0; i < columns.size(); ++i) values[i] = copy_value(columns[i].kind, fields[i], row);
    writer_.add(type, event, values.data());
    ++copied;
  }
  return copied;
}

}  // namespace timeloom::trace
