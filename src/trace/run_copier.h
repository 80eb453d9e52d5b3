// Hands the tracks and events of a run to a writer.
#pragma once

#include "trace/name_copier.h"
#include "trace/run.h"

namespace timeloom::trace {

// Of all its files together, with their clock readings moved to the run's time 0.
Attributes merged_attributes(const Run& run);
// The same for a track's start and end. It has no clock of its own, as a run's events are on the run's.
Track merged_track(const Run& run, TrackId id);

class RunCopier {
 public:
  // The events of a track that is not kept are left out.
  RunCopier(Run& run, Writer& writer, const std::function<bool(TrackId)>& is_kept);

  // A span is cut to `window`, which it must overlap, and is then marked. Returns how many were copied.
  uint64_t copy(Batch& batch, std::span<const uint32_t> rows, Interval window = {});

  // The writer's track of some host.
  TrackId any_host();

 private:
  uint64_t copy_value(ColumnKind kind, const Field& field, size_t row);

  Run& run_;
  Writer& writer_;
  NameCopier names_;
  std::vector<TrackId> tracks_;
};

}  // namespace timeloom::trace
