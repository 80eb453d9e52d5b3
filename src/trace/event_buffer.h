// Events of one type on their way into a block.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "trace/block.h"
#include "trace/model.h"

namespace timeloom::trace {

// How an event's place is stored, relative to the end of the one before it on its track. Spans mostly come
// in the order that they end, so the distance is short for a neighbour and for a parent alike.
enum Anchor : uint8_t { starts_after = 0, ends_after = 1, ends_before = 2 };

// What one track has of one type, in a block or a segment.
struct TrackSummary {
  TrackId track = TrackId::none;
  TypeId type{};
  Interval time = Interval::nothing();
  uint64_t count = 0;
  Nanos busy = 0;
  Nanos longest = 0;
};

class EventBuffer {
 public:
  explicit EventBuffer(const Type& type);

  size_t size() const { return size_; }

  // `values` has one item for each of the type's columns: the bits of a number, or an id.
  void add(const Event& event, const uint64_t* values) {
    if (size_ == capacity_) [[unlikely]] {
      grow();
    }
    if (event.track != track_) [[unlikely]] {
      switch_track(event.track);
    }
    const size_t stride = capacity_ + stagger;
    const size_t columns = column_count_;
    uint64_t* cell = cells_.data() + size_++;
    cell[start_column * stride] = static_cast<uint64_t>(event.start);
    cell[duration_column * stride] = static_cast<uint64_t>(event.end - event.start);
    cell[name_column * stride] = number(event.name);
    if (event.flags != 0) [[unlikely]] {
      cell[flags_column * stride] = event.flags;
      is_written_[flags_column] = true;
    }
    for (size_t i = fixed_columns; i < columns; ++i) cell[i * stride] = *values++;
  }

  // Room for events that have no flags and one value, to be filled in place.
  struct Room {
    uint64_t* starts;
    uint64_t* durations;
    uint64_t* names;
    uint64_t* values;
    size_t size;
  };
  Room room();
  void commit(TrackId track, size_t count);

  // A flood of events is best encoded while it still fits the processor's cache, and before the ring that it
  // comes from fills up meanwhile. Slower ones wait, since larger blocks make a smaller file.
  bool is_filling_fast();

  // The values that one of the type's columns has now.
  std::span<const uint64_t> values(size_t type_column) { return column(fixed_columns + type_column); }

  // Replaces `payload` with the block's, empties the buffer, and describes each track that was in it.
  // The payload counts its times from `zero`. The summaries do not.
  std::vector<TrackSummary> encode(std::string& payload, Nanos zero = 0);

  // Frees the memory of an empty buffer.
  void release();

 private:
  enum : uint8_t { anchor_column, start_column, duration_column, name_column, flags_column, fixed_columns };
  // Keeps the cells of one event out of the same cache set.
  static constexpr size_t stagger = 8;

  struct Stretch {
    TrackId track;
    size_t first;
    size_t count;
  };

  std::span<uint64_t> column(size_t index) { return {cells_.data() + index * (capacity_ + stagger), size_}; }
  void grow();
  void switch_track(TrackId track);
  void group_by_track();
  TrackSummary summarise(const Stretch& stretch);
  void starts_to_distances(const Stretch& stretch, Nanos base);

  std::vector<ColumnKind> kinds_;
  size_t column_count_;
  std::vector<uint64_t> cells_;
  // Anchors and flags are mostly zero. Their cells are touched only where they are not.
  std::array<bool, fixed_columns> is_written_{};
  size_t capacity_ = 0;
  size_t size_ = 0;
  TrackId track_ = TrackId::none;
  std::vector<Stretch> stretches_;
};

}  // namespace timeloom::trace
