#include "view/projection.h"

#include "report/range_sweep.h"
#include "trace/portable_types.h"
#include "trace/writer.h"
#include "view/layers.h"

namespace timeloom::view {
namespace {

using trace::TrackId;
using trace::TypeId;

// The frames of a language would bury the names that mean something.
bool is_projected(const trace::Type& type) {
  return type.has(trace::role::range) && type.attributes.get("category") != "python_function" &&
         !trace::has_device_labels(type.source);
}

class Projection {
 public:
  Projection(trace::Run& run, const Fd& file)
      : run_(run),
        writer_([&file](const std::string& bytes) { write_scratch(file, bytes); },
                run.earliest_file().attributes(), {.effort = trace::Effort::least}) {}

  void write() {
    read_colors();
    const report::Selection everything;
    const report::Settings settings;
    report::Query query(run_, everything, settings, {{"process", ""}}, trace::is_device_work);
    report::GpuWork work(query, [](const trace::Type& type) {
      return trace::is_device_work(type) || type.has(trace::role::graph);
    });
    report::RangeSweep(query, &work)
        .run([this](const report::Work& piece, const report::Call&, auto ranges) { add(piece, ranges); },
             [this](const report::RangeInstance& range) { close(range); });
    writer_.finish();
  }

 private:
  struct Extent {
    trace::Interval time = trace::Interval::nothing();
    uint64_t operations = 0;
  };

  // The sweep does not carry them, so they go by name.
  void read_colors() {
    const auto has_colors = [](const trace::Type& type) {
      return is_projected(type) && type.column("color");
    };
    run_.scan(has_colors, {}, [this](trace::Batch& batch) {
      const trace::Field colors = batch.field("color");
      for (size_t row = 0; row < batch.size(); ++row) {
        if (colors[row] != 0) colors_[{batch.type_id(), batch.events()[row].name}] = colors[row];
      }
    });
  }

  void add(const report::Work& work, std::span<report::RangeSweep::Open* const> ranges) {
    for (const report::RangeSweep::Open* open : ranges) {
      Extent& extent = open_[{open->range.id, work.queue}];
      extent.time.include({work.start, work.end});
      ++extent.operations;
    }
  }

  std::optional<TypeId> type_for(TypeId range) {
    const auto [found, is_new] = types_.try_emplace(range);
    if (is_new && is_projected(run_.type(range))) {
      trace::Type type = {projection_source, "range on the GPU"};
      type.columns = {
          {"operations"}, {"host_duration", trace::ColumnKind::natural, "ns"}, {"tid"}, {"color"}};
      for (const char* key : {"domain", "domain_id"}) {
        type.attributes.set(key, run_.type(range).attributes.get(key));
      }
      found->second = writer_.declare(type);
    }
    return found->second;
  }

  TrackId track_for(TrackId queue) {
    TrackId& track = tracks_[queue];
    if (track == TrackId::none) {
      track = writer_.add_track(
          {.kind = projection_source, .attributes = trace::Attributes().set("shows", number(queue))});
    }
    return track;
  }

  void close(const report::RangeInstance& range) {
    const auto first = open_.lower_bound({range.id, TrackId::none});
    const auto last = open_.lower_bound({range.id + 1, TrackId::none});
    const std::optional<TypeId> type = first != last ? type_for(range.type) : std::nullopt;
    for (auto at = first; type && at != last; ++at) {
      if (writer_.segment_is_full()) writer_.end_segment();
      const auto& [time, operations] = at->second;
      const auto color = colors_.find({range.type, range.event.name});
      writer_.add(
          *type,
          {track_for(at->first.second), time.start, time.end, writer_.intern(run_.names()[range.event.name])},
          {operations, static_cast<uint64_t>(range.event.duration()),
           static_cast<uint64_t>(run_.tid(range.event.track).value_or(0)),
           color != colors_.end() ? color->second : 0});
    }
    open_.erase(first, last);
  }

  trace::Run& run_;
  trace::Writer writer_;
  std::map<std::pair<TypeId, trace::StringId>, uint64_t> colors_;
  std::map<TypeId, std::optional<TypeId>> types_;
  std::map<TrackId, TrackId> tracks_;
  // By the range's id and the queue.
  std::map<std::pair<uint64_t, TrackId>, Extent> open_;
};

}  // namespace

uint64_t events_to_project(const trace::Run& run) {
  const uint64_t ranges = run.count(is_projected);
  const uint64_t launches = run.count(trace::is_launch_call);
  const uint64_t work = run.count(trace::is_device_work) + run.count(trace::with_role(trace::role::graph));
  return ranges == 0 || launches == 0 || work == 0 ? 0 : ranges + launches + work;
}

Fd project_ranges(trace::Run& run) {
  Fd file = scratch_file();
  Projection(run, file).write();
  return file;
}

}  // namespace timeloom::view
