// Pairs the labels of one queue, which may begin in one piece of work and end in another.
#pragma once

#include <deque>

#include "record/recording.h"
#include "wire/portable.h"

namespace timeloom::record {

class QueueLabels {
 public:
  QueueLabels(Recording& recording, trace::TrackId queue) : recording_(recording), queue_(queue) {}

  // `time` is the mark's own, if it has one. False if that leaves a label with no time that should have one.
  bool add(const wire::portable::Mark& mark, std::string_view name, std::optional<trace::Nanos> time);
  // `is_kept` if it was launched in a capture window.
  void note_work(trace::Interval time, bool is_kept);
  // Of the queue's own. "" if there is none.
  std::string_view innermost() const {
    return stacks_[1].empty() ? std::string_view() : stacks_[1].back().name;
  }

  void finish();

 private:
  struct Open {
    std::string name;
    wire::portable::Api api;
    uint32_t color;
    // Nothing until there is work in it.
    std::optional<trace::Nanos> start;
    bool is_untimed;
  };

  void write(const Open& label, trace::Nanos end, size_t depth, uint8_t flags, bool is_instant = false);

  Recording& recording_;
  trace::TrackId queue_;
  // Those of command buffers, and those of the queue.
  std::array<std::deque<Open>, 2> stacks_;
  std::optional<trace::Nanos> last_end_;
  bool is_kept_ = false;
  // By API, for a span and for an instant.
  std::array<std::optional<trace::TypeId>, 2 * wire::portable::api_count> types_;
};

}  // namespace timeloom::record
