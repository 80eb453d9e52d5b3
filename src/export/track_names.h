// The names and numbers that other formats give to our tracks.
#pragma once

#include <set>

#include "export/timeline.h"

namespace timeloom::exports {

// "python3", "Thread 4711", "GPU 0" or "GPU 0 Stream 7".
std::string track_name(const trace::Run& run, trace::TrackId id);
// With the lane's label.
std::string lane_name(const trace::Run& run, const Lane& lane);

// Other formats know a process by its pid alone, and ours may repeat: after an exec, or in containers.
class UniqueIds {
 public:
  // Beyond any pid of Linux, and clear of the streams of CUDA.
  static constexpr int64_t first_made_up = 100'000'000;

  // The id itself if it is free, and fits 31 bits.
  int64_t take(std::optional<int64_t> wanted) {
    if (wanted && *wanted >= 0 && *wanted < first_made_up && taken_.insert(*wanted).second) return *wanted;
    return next_++;
  }

 private:
  std::set<int64_t> taken_;
  int64_t next_ = first_made_up;
};

// By track id, for processes. Of several with one pid, the last keeps it.
std::map<trace::TrackId, int64_t> unique_pids(const trace::Run& run, UniqueIds& ids);

}  // namespace timeloom::exports
