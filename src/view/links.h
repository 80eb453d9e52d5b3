// Finds the other ends of an event's links, and the events that add facts to it.
//
// A segment's ends of one kind are sorted when a search first needs them. The range of their values is kept
// for good, so that later searches pass over most segments.
#pragma once

#include "view/store.h"

namespace timeloom::view {

struct Linked {
  std::string kind;
  // Of the other event.
  trace::LinkEnd end;
  EventId id;
};

class Links {
 public:
  // A graph's launch may start thousands of kernels.
  static constexpr size_t most_effects = 200;

  explicit Links(Store& store) : store_(store) {}

  // These take their own turns, and may be called by several threads.
  std::vector<Linked> of(EventId id, const Check& check);
  std::vector<EventId> companions_of(EventId id, const Check& check);

 private:
  struct End {
    trace::TrackId scope;
    uint64_t value;
    // When a cause starts, or the time before which an effect's cause does.
    trace::Nanos time;
    trace::Nanos end;
    EventId id;
    auto key() const { return std::tuple(scope, value, time); }
  };
  // An empty kind stands for companions, whose scope is their track and whose value is their start.
  using Side = std::pair<std::string, trace::LinkEnd>;
  using Place = std::pair<Side, uint32_t>;

  End end_of(trace::Batch& batch, EventId id, const Side& side, size_t column);
  Store::Scan scan_for(const Side& side, trace::Interval window, bool is_backwards, const Check& check);
  bool may_have(const Place& place, uint64_t value, const Check& check);
  std::span<const End> matching(const Place& place, const End& own, const Check& check);
  std::optional<End> cause_of(const std::string& kind, const End& effect, const Check& check);
  std::vector<End> effects_of(const std::string& kind, const End& cause, const Check& check);

  Store& store_;
  std::mutex mutex_;
  std::map<Side, std::vector<bool>> types_;
  std::map<Place, std::pair<uint64_t, uint64_t>> values_;
  std::map<Place, std::vector<End>> ends_;
  size_t end_count_ = 0;
};

}  // namespace timeloom::view
