// The rows of a store under their hosts, processes, threads, devices and queues, with the action on top.
#pragma once

#include "view/json_out.h"
#include "view/store.h"

namespace timeloom::view {

// A group is a track, by its id, or one of these two, which the overview shows.
inline constexpr int64_t all_gpus = -1;
inline constexpr int64_t all_threads = -2;

// All three need a turn.

// An array of nodes, each after its parent. A node's key stays the same while a recording grows.
void write_tree(Store& store, JsonOut& out);

// The rows that say how busy their track is, each with the groups that it counts for.
struct Activity {
  uint32_t row;
  std::array<int64_t, 4> groups;
};
std::vector<Activity> activities(Store& store);

// "python3 (4711)", "GPU 0" or "Stream 7".
std::string label_of(const trace::Run& run, trace::TrackId id);

}  // namespace timeloom::view
