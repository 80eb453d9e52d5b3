#include "trace/event_buffer.h"

#include <algorithm>

#include "base/bytes.h"
#include "trace/column_codec.h"

namespace timeloom::trace {

EventBuffer::EventBuffer(const Type& type) : column_count_(fixed_columns + type.columns.size()) {
  for (const Column& declared : type.columns) kinds_.push_back(declared.kind);
}

void EventBuffer::grow() {
  const size_t capacity = std::max<size_t>(capacity_ * 4, 16);
  std::vector<uint64_t> cells(column_count_ * (capacity + stagger));
  for (size_t i = 0; i < column_count_ && size_ > 0; ++i) {
    std::ranges::copy(column(i), cells.data() + i * (capacity + stagger));
  }
  cells_.swap(cells);
  capacity_ = capacity;
}

EventBuffer::Room EventBuffer::room() {
  if (size_ == capacity_) grow();
  const auto next = [this](size_t index) { return column(index).data() + size_; };
  return {next(start_column), next(duration_column), next(name_column), next(fixed_columns),
          capacity_ - size_};
}

void EventBuffer::commit(TrackId track, size_t count) {
  if (count > 0 && track != track_) switch_track(track);
  size_ += count;
}

bool EventBuffer::is_filling_fast() {
  constexpr size_t cache_events = 12288;
  constexpr uint64_t flood_ns_each = 250;
  const std::span<const uint64_t> starts = column(start_column);
  return size_ >= cache_events && starts.back() - starts.front() < size_ * flood_ns_each;
}

void EventBuffer::release() {
  cells_ = std::vector<uint64_t>();
  stretches_ = std::vector<Stretch>();
  capacity_ = 0;
}

void EventBuffer::switch_track(TrackId track) {
  track_ = track;
  stretches_.push_back({track, size_, 0});
}

void EventBuffer::group_by_track() {
  for (size_t i = 0; i < stretches_.size(); ++i) {
    stretches_[i].count = (i + 1 < stretches_.size() ? stretches_[i + 1].first : size_) - stretches_[i].first;
  }
  if (std::ranges::is_sorted(stretches_, {}, &Stretch::track)) return;
  std::ranges::stable_sort(stretches_, {}, &Stretch::track);
  thread_local std::vector<uint64_t> old;
  for (size_t i = start_column; i < column_count_; ++i) {
    const std::span<uint64_t> cells = column(i);
    old.assign(cells.begin(), cells.end());
    uint64_t* next = cells.data();
    for (const Stretch& stretch : stretches_) next = std::copy_n(&old[stretch.first], stretch.count, next);
  }
  std::vector<Stretch> merged;
  size_t first = 0;
  for (const Stretch& stretch : stretches_) {
    if (merged.empty() || merged.back().track != stretch.track) merged.push_back({stretch.track, first, 0});
    merged.back().count += stretch.count;
    first += stretch.count;
  }
  stretches_.swap(merged);
}

TrackSummary EventBuffer::summarise(const Stretch& stretch) {
  const uint64_t* starts = &column(start_column)[stretch.first];
  const uint64_t* durations = &column(duration_column)[stretch.first];
  Nanos first = time_limit;
  Nanos last = -time_limit;
  Nanos busy = 0;
  Nanos longest = 0;
  // Backwards, a parent comes before its children, which then add nothing to the busy time.
  for (size_t i = stretch.count; i-- > 0;) {
    const auto start = static_cast<Nanos>(starts[i]);
    const auto duration = static_cast<Nanos>(durations[i]);
    busy += std::max<Nanos>(std::min(start + duration, first) - start, 0);
    first = std::min(first, start);
    last = std::max(last, start + duration);
    longest = std::max(longest, duration);
  }
  return {stretch.track, {}, {first, last}, stretch.count, busy, longest};
}

void EventBuffer::starts_to_distances(const Stretch& stretch, Nanos base) {
  uint64_t* anchors = &column(anchor_column)[stretch.first];
  uint64_t* starts = &column(start_column)[stretch.first];
  const uint64_t* durations = &column(duration_column)[stretch.first];
  Nanos previous = base;
  for (size_t i = 0, count = stretch.count; i < count; ++i) {
    const auto start = static_cast<Nanos>(starts[i]);
    const Nanos end = start + static_cast<Nanos>(durations[i]);
    if (start >= previous) {
      starts[i] = static_cast<uint64_t>(start - previous);
    } else {
      is_written_[anchor_column] = true;
      anchors[i] = end >= previous ? ends_after : ends_before;
      starts[i] = static_cast<uint64_t>(std::abs(end - previous));
    }
    previous = end;
  }
}

std::vector<TrackSummary> EventBuffer::encode(std::string& payload, Nanos zero) {
  group_by_track();
  std::vector<TrackSummary> summaries;
  Nanos base = time_limit;
  for (const Stretch& stretch : stretches_) {
    summaries.push_back(summarise(stretch));
    base = std::min(base, summaries.back().time.start);
  }

  payload.clear();
  put_varint(payload, zigzag(base - zero));
  put_varint(payload, stretches_.size());
  uint32_t previous_track = 0;
  for (const Stretch& stretch : stretches_) {
    put_varint(payload, number(stretch.track) - std::exchange(previous_track, number(stretch.track)));
    put_varint(payload, stretch.count);
    starts_to_distances(stretch, base);
  }
  for (size_t i = 0; i < column_count_; ++i) {
    if (i >= fixed_columns && kinds_[i - fixed_columns] == ColumnKind::integer) {
      for (uint64_t& value : column(i)) value = zigzag(static_cast<int64_t>(value));
    }
    const bool is_sparse = i == anchor_column || i == flags_column;
    const std::span<uint64_t> cells =
        is_sparse && !std::exchange(is_written_[i], false) ? std::span<uint64_t>() : column(i);
    encode_column(cells, i == start_column || i == duration_column ? Content::measured : Content::patterned,
                  payload);
    if (is_sparse) std::ranges::fill(cells, 0);
  }
  size_ = 0;
  track_ = TrackId::none;
  stretches_.clear();
  return summaries;
}

}  // namespace timeloom::trace
