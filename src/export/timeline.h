// A run as rows of properly nested spans, which is all that most timeline formats can hold.
//
// A track's ranges, calls and GPU work share its first lane. A span that only partly overlaps another goes to
// a further lane, and other kinds of span, such as thread states, have lanes of their own. Lanes come one
// after the other, each in order of time, so that a format needs no memory for more than the open spans.
#pragma once

#include "trace/run.h"

namespace timeloom::exports {

struct Lane {
  trace::TrackId track{};
  // Empty for the first of a track. Otherwise such as "thread state", or "overlap 1".
  std::string label;
};

struct Item {
  const trace::Type& type;
  trace::TypeId type_id;
  trace::Event event;
  // Valid during the call.
  std::span<const uint64_t> values;
};

// One end of an arrow. It belongs to the span that is open.
struct Flow {
  uint64_t id = 0;
  trace::Nanos time = 0;
  // The kind of link, or the category of an imported flow.
  std::string_view kind;
  bool is_effect = false;
};

class TimelineVisitor {
 public:
  TimelineVisitor() = default;
  TimelineVisitor(const TimelineVisitor&) = delete;
  TimelineVisitor& operator=(const TimelineVisitor&) = delete;
  virtual ~TimelineVisitor() = default;

  virtual void open_lane(const Lane& lane) = 0;
  virtual void close_lane() {}
  // Also for an instant that has flows, as a span with no length.
  virtual void begin(const Item& item) = 0;
  virtual void end(const trace::Event& event) = 0;
  // An instant, a counter's value or a sample.
  virtual void point(const Item& /*item*/) {}
  virtual void flow(const Flow& /*flow*/) {}
};

enum class Flows : uint8_t { without, with };

// Returns how many links it left out, because their effect is over before their cause begins.
uint64_t walk_timeline(trace::Run& run, const trace::TypeFilter& filter, Flows flows,
                       TimelineVisitor& visitor, trace::Interval window = {});

// Push/pop ranges, calls and GPU work.
bool is_on_first_lane(const trace::Type& type);
bool is_flow(const trace::Type& type);
// What must be added to the run's times, so that none is below 0.
trace::Nanos shift_to_positive(const trace::Run& run);

}  // namespace timeloom::exports
