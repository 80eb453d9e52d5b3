// Values over time: the metrics of devices, and a program's own counters.
#include <cmath>
#include <set>

#include "base/format.h"
#include "base/text.h"
#include "report/tables/tables.h"

namespace timeloom::report {
namespace {

using trace::TrackId;

struct Moments {
  std::string unit;
  uint64_t count = 0;
  double mean = 0;
  double squares = 0;  // of the distances from the mean
  double min = INFINITY;
  double max = -INFINITY;

  void add(double value) {
    const double distance = value - mean;
    mean += distance / static_cast<double>(++count);
    squares += distance * (value - mean);
    min = std::min(min, value);
    max = std::max(max, value);
  }
};

// The files of several ranks each have a track for a GPU that they share, and those get one label.
class TrackLabels {
 public:
  explicit TrackLabels(const trace::Run& run) : run_(run) {
    std::set<std::string_view> hosts;
    for (const trace::Track& track : run.tracks()) {
      if (track.kind == trace::track_kind::host) hosts.insert(track.name);
    }
    has_several_hosts_ = hosts.size() > 1;
  }

  std::string operator()(TrackId id) const {
    const trace::Track& track = run_.track(run_.process_of(id) != TrackId::none ? run_.process_of(id) : id);
    const std::string host = has_several_hosts_ ? run_.track(track.parent).name + " " : "";
    if (track.kind == trace::track_kind::device) {
      return text("{}GPU {}{}", host, track.attributes.get("index"),
                  track.name.empty() ? "" : ": " + track.name);
    }
    return track.kind == trace::track_kind::process ? text("{}{} ({})", host, track.name, run_.pid(id))
                                                    : track.name;
  }

 private:
  const trace::Run& run_;
  bool has_several_hosts_;
};

}  // namespace

Table metric_summary(Query& query) {
  const trace::Run& run = query.run();
  const TrackLabels label_of(run);
  std::map<std::pair<std::string, std::string>, Moments> by_track_and_name;
  std::map<std::pair<TrackId, trace::StringId>, Moments*> known;
  query.scan(query.reads(), [&](trace::Batch& batch, Query::Rows rows) {
    const std::optional<size_t> column = batch.type().column("value");
    if (!column || batch.type().columns[*column].kind != trace::ColumnKind::real) return;
    const trace::Field values = batch.field(column);
    for (const uint32_t row : rows) {
      const trace::Event& event = batch.events()[row];
      Moments*& moments = known[{event.track, query.fold(event.name)}];
      if (moments == nullptr) {
        moments =
            &by_track_and_name[{label_of(event.track), std::string(query.text(query.fold(event.name)))}];
        moments->unit = batch.type().columns[*column].unit;
      }
      if (const auto value = std::bit_cast<double>(values[row]); std::isfinite(value)) moments->add(value);
    }
  });
  for (uint32_t id = 0; const trace::Track& track : run.tracks()) {
    for (const char* list : {"unavailable", "unavailable_counters"}) {
      for (const std::string_view name : split(track.attributes.get(list), ',')) {
        if (!name.empty()) {
          by_track_and_name.try_emplace({label_of(TrackId{id}), std::string(name)}, "unavailable");
        }
      }
    }
    ++id;
  }
  return {{{"Metric"},
           {"Unit"},
           {"Track"},
           {"Samples", Kind::count},
           {"Avg", Kind::thousandths},
           {"Min", Kind::thousandths},
           {"Max", Kind::thousandths},
           {"StdDev", Kind::thousandths}},
          [all = std::move(by_track_and_name)](const RowSink& sink) {
            for (const auto& [key, moments] : all) {
              const bool has_values = moments.count > 0;
              const double variance = moments.squares / std::max(static_cast<double>(moments.count) - 1, 1.0);
              sink({key.second, moments.unit, key.first, moments.count, cell_if(has_values, moments.mean),
                    cell_if(has_values, moments.min), cell_if(has_values, moments.max),
                    cell_if(has_values, std::sqrt(variance))});
            }
          }};
}

}  // namespace timeloom::report
