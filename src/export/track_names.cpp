#include "export/track_names.h"

#include "base/format.h"

namespace timeloom::exports {

namespace kind = trace::track_kind;

std::string track_name(const trace::Run& run, trace::TrackId id) {
  const trace::Track& track = run.track(id);
  const trace::Attributes& facts = track.attributes;
  if (track.kind == kind::device) return text("GPU {}", facts.integer("index").value_or(0));
  if (track.kind == kind::queue) {
    return text("GPU {}{}{}", facts.integer("device_index").value_or(0), track.name.empty() ? "" : " ",
                track.name);
  }
  if (!track.name.empty()) return track.name;
  if (track.kind == kind::thread) return text("Thread {}", facts.get("tid"));
  return track.kind == kind::process ? text("Process {}", facts.get("pid")) : "Host";
}

std::string lane_name(const trace::Run& run, const Lane& lane) {
  return lane.label.empty() ? track_name(run, lane.track)
                            : text("{} ({})", track_name(run, lane.track), lane.label);
}

std::map<trace::TrackId, int64_t> unique_pids(const trace::Run& run, UniqueIds& ids) {
  std::map<trace::TrackId, int64_t> pids;
  for (auto id = static_cast<uint32_t>(run.tracks().size()); id-- > 0;) {
    const trace::Track& track = run.tracks()[id];
    const std::optional<int64_t> pid = track.attributes.integer("pid");
    // Perfetto takes 0 for the kernel's idle task.
    if (track.kind == kind::process) pids[trace::TrackId{id}] = ids.take(pid != 0 ? pid : std::nullopt);
  }
  return pids;
}

}  // namespace timeloom::exports
