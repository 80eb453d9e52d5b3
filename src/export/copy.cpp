#include "export/copy.h"

#include <algorithm>

#include "base/console.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "report/query.h"
#include "trace/diagnostic.h"
#include "trace/name_copier.h"

namespace timeloom::exports {
namespace {

using trace::ColumnKind;
using trace::TrackId;

void require_all(const std::set<std::string>& wanted, const std::set<std::string>& present,
                 const char* noun) {
  constexpr size_t most_listed = 20;
  for (const std::string& name : wanted) {
    if (present.contains(name)) continue;
    std::vector<std::string> listed(present.begin(), present.end());
    if (listed.size() > most_listed) listed.resize(most_listed + 1), listed.back() = "...";
    throw Error(text("the trace has no {} \"{}\". It has {}.", noun, name,
                     listed.empty() ? "none" : join(listed, ", ")));
  }
}

class Copy {
 public:
  Copy(trace::Run& run, const Part& part, trace::Effort effort, const trace::Writer::Sink& sink)
      : run_(run),
        part_(part),
        writer_(sink, merged_attributes(run), {.effort = effort}),
        names_(run.names(), writer_) {}

  void write() {
    check_part();
    copy_tracks();
    const report::Selection selection = report::select(run_, part_.time, part_.range);
    const report::Selection everything;
    const report::Settings settings;
    for (const bool of_rows : {false, true}) {
      const auto is_wanted = [&](const trace::Type& type) {
        return (type.shape == trace::Shape::row) == of_rows &&
               (part_.sources.empty() || part_.sources.contains(type.source) ||
                type.has(trace::role::diagnostic));
      };
      report::Query(run_, of_rows ? everything : selection, settings, {}, is_wanted)
          .scan(is_wanted,
                [this](trace::Batch& batch, report::Query::Rows rows) { copy_events(batch, rows); });
    }
    for (trace::Diagnostic found : file_diagnostics(run_)) {
      found.track = any_host();
      write_diagnostic(writer_, found);
    }
    writer_.finish();
    if (copied_ == 0 && !part_.is_all()) console::warning("the filters leave no events. Widen them.");
  }

 private:
  void check_part() const {
    std::set<std::string> sources, processes, ranks, wanted_ranks;
    for (const trace::Type& type : run_.types()) sources.insert(type.source);
    for (const trace::Track& track : run_.tracks()) {
      if (track.kind != trace::track_kind::process) continue;
      processes.insert({track.name, std::string(track.attributes.get("pid"))});
      ranks.emplace(track.attributes.get("rank"));
    }
    for (const int64_t rank : part_.ranks) wanted_ranks.insert(std::to_string(rank));
    processes.erase("");
    ranks.erase("");
    require_all(part_.sources, sources, "source");
    require_all(part_.processes, processes, "process");
    require_all(wanted_ranks, ranks, "rank");
  }

  bool is_kept(TrackId id) const {
    if (run_.process_of(id) == TrackId::none) return true;
    const trace::Track& process = run_.track(run_.process_of(id));
    return (part_.ranks.empty() || part_.ranks.contains(process.attributes.integer("rank").value_or(-1))) &&
           (part_.processes.empty() || part_.processes.contains(process.name) ||
            part_.processes.contains(std::string(process.attributes.get("pid"))));
  }

  void copy_tracks() {
    tracks_.resize(run_.tracks().size());
    for (uint32_t id = 1; id < tracks_.size(); ++id) {
      if (is_kept(TrackId{id})) tracks_[id] = writer_.add_track(merged_track(run_, TrackId{id}));
    }
    for (const TrackId id : tracks_) {
      if (id == TrackId::none) continue;
      trace::Track& track = writer_.edit_track(id);
      for (TrackId* other : {&track.parent, &track.owner}) *other = tracks_[number(*other)];
    }
  }

  TrackId any_host() {
    const auto host = std::ranges::find(run_.tracks(), trace::track_kind::host, &trace::Track::kind);
    const TrackId copied =
        host != run_.tracks().end() ? tracks_[host - run_.tracks().begin()] : TrackId::none;
    return copied != TrackId::none ? copied : writer_.add_track({trace::track_kind::host});
  }

  uint64_t copy_value(ColumnKind kind, const trace::Field& field, size_t row) {
    if (kind == ColumnKind::string) return number(names_(field.string(row)));
    if (kind == ColumnKind::stack) return number(names_(field.stack(row)));
    return kind == ColumnKind::track ? number(tracks_[field[row]]) : field[row];
  }

  void copy_events(trace::Batch& batch, report::Query::Rows rows) {
    const std::vector<trace::Column>& columns = batch.type().columns;
    const trace::TypeId type = writer_.declare(batch.type());
    std::vector<trace::Field> fields(columns.size());
    for (size_t i = 0; i < columns.size(); ++i) fields[i] = batch.field(i);
    const std::span<const trace::Event> events = batch.events();
    // A block is smallest with its spans in the order that they end, which is how a recorder gets them.
    std::vector<uint32_t> order(rows.begin(), rows.end());
    const auto key = [events](uint32_t row) { return std::pair(events[row].track, events[row].end); };
    if (!std::ranges::is_sorted(order, {}, key)) std::ranges::stable_sort(order, {}, key);
    std::vector<uint64_t> values(columns.size());
    for (const uint32_t row : order) {
      trace::Event event = events[row];
      event.track = tracks_[number(event.track)];
      if (event.track == TrackId::none) continue;
      if (row % 64 == 0 && writer_.segment_is_full()) writer_.end_segment();
      event.name = names_(event.name);
      for (size_t i = 0; i < columns.size(); ++i) values[i] = copy_value(columns[i].kind, fields[i], row);
      writer_.add(type, event, values.data());
      copied_ += batch.type().source != "timeloom" ? 1 : 0;
    }
  }

  trace::Run& run_;
  const Part& part_;
  trace::Writer writer_;
  trace::NameCopier names_;
  std::vector<TrackId> tracks_;
  uint64_t copied_ = 0;
};

}  // namespace

trace::Attributes merged_attributes(const trace::Run& run) {
  const trace::TraceFile& earliest = run.earliest_file();
  trace::Attributes merged;
  for (const auto& item : earliest.attributes().items()) {
    const bool is_of_all = std::ranges::all_of(
        run.files(), [&item](const auto& file) { return file->attributes().get(item.first) == item.second; });
    if (is_of_all || item.first.ends_with("_ns")) merged.set(item.first, item.second);
  }
  return merged.set("writer", "timeloom " TIMELOOM_VERSION);
}

trace::Track merged_track(const trace::Run& run, TrackId id) {
  trace::Track track = run.track(id);
  track.clock = TrackId::none;
  if (track.attributes.integer("start")) track.attributes.set("start", run.lifetime(id).start);
  if (track.attributes.integer("end")) track.attributes.set("end", run.lifetime(id).end);
  return track;
}

void copy_run(trace::Run& run, const Part& part, trace::Effort effort, const trace::Writer::Sink& sink) {
  Copy(run, part, effort, sink).write();
}

}  // namespace timeloom::exports
