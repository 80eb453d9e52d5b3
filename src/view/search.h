// Finds events by name, and adds up their durations. All of it takes its own turns.
#pragma once

#include "report/table.h"
#include "view/json_out.h"
#include "view/store.h"

namespace timeloom::view {

struct Pattern {
  enum Kind : uint8_t {
    part,     // of a name, in any letter case
    label,    // a whole name, or as a report shows it, such as "domain:name" or a kernel's base name
    function  // anywhere in a sample's stack
  };
  Kind kind = part;
  std::string text;
  // Where it is set, only the events of one layer.
  std::optional<uint32_t> layer;
  // Where it is set, only those of this duration.
  std::optional<uint64_t> lasting;
};

// For the others of an event's name.
Pattern pattern_like(Store& store, EventId id);

// Events are in order of their start, and then of their id. With no id, one that starts at `time` counts.
std::optional<EventId> find_next(Store& store, const Pattern& pattern, trace::Nanos time,
                                 std::optional<EventId> after, bool is_backwards, const Check& check);

// An object with the number of matches, and for those with a true length their extremes, the id of the
// longest, how many are shorter than `than`, and cells of [least duration, count] that are 1.6% wide.
void write_durations(Store& store, const Pattern& pattern, uint64_t than, JsonOut& out, const Check& check);

// A table of the spans in a window by name, with only the time that lies inside.
report::Table window_statistics(Store& store, trace::Interval window, const Check& check);

}  // namespace timeloom::view
