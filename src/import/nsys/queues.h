// The devices and streams of an export, as tracks.
#pragma once

#include <array>

#include "import/nsys/export.h"

namespace timeloom::import::nsys {

// CUPTI's word for "no stream" and "no event".
inline constexpr uint64_t invalid_id = UINT32_MAX;

class Queues {
 public:
  explicit Queues(Export& from);

  // Finds the columns of the table that find() will be asked about.
  void prepare(const EventTable& table);
  trace::TrackId find(const Rows& row);

 private:
  using Key = std::array<int64_t, 5>;

  trace::TrackId add_queue(const Key& key);
  trace::TrackId device(uint64_t pid, int64_t index);

  Export& from_;
  std::array<Rows::Cell, 5> cells_;
  std::map<std::pair<uint64_t, int64_t>, int64_t> gpus_;
  std::map<std::pair<uint64_t, int64_t>, int64_t> stream_flags_;
  std::map<int64_t, trace::Track> known_devices_;
  std::map<int64_t, trace::TrackId> devices_;
  std::map<Key, trace::TrackId> queues_;
};

}  // namespace timeloom::import::nsys
