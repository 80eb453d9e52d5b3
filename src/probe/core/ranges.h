// Ranges, marks and counters, for every annotation API.
#pragma once

#include "probe/core/lane.h"
#include "probe/core/names.h"

namespace timeloom::probe {

// What an annotation says. The text and the fields are copied before the call returns.
struct Note {
  const wire::Name* name = nullptr;
  const char* text = nullptr;  // of details.name_size bytes, where there is no shared name
  const char* fields = nullptr;
  wire::Details details;

  void set_name(const wire::Name* known) {
    name = known;
    if (known != nullptr && known->id == wire::NameId::none) set_inline(known->text(), known->size);
  }
  void set_text(const char* source, size_t size) {
    name = remember_name(source, size);
    if (name == nullptr) set_inline(source, size);
  }
  void set_text(const char* source) {
    if (source == nullptr) return;
    name = remember_name(source);
    if (name == nullptr) set_inline(source, std::strlen(source));
  }

 private:
  void set_inline(const char* source, size_t size) {
    name = nullptr;
    text = source;
    details.name_size = static_cast<uint32_t>(std::min(size, wire::max_open_text + 1));
  }
};

// The answers of NVTX: the depth of the range in its domain, counted from 0, or one of these.
inline constexpr int no_such_range = -1;
inline constexpr int not_tracked = -2;

TIMELOOM_SHARED int push_range(uint32_t domain, const Note& note);
TIMELOOM_SHARED int push_named_range(uint32_t domain, const wire::Name* name);
TIMELOOM_SHARED int push_unremembered_range(uint32_t domain, const char* text);
// `more` may add payload fields to the range.
TIMELOOM_SHARED int pop_range(uint32_t domain, const Note* more);

TIMELOOM_SHARED uint64_t start_range(uint32_t domain, const Note& note);
TIMELOOM_SHARED void end_range(uint64_t id, const Note& more);

// A mark, a counter's value or a progress point.
TIMELOOM_SHARED void write_instant(wire::Kind kind, uint32_t domain, const Note& note);

// Writes the outermost `count` open ranges as unfinished.
void abandon_ranges(Lane& lane, uint32_t count);

// The fast path, for a range with a name and nothing else, inside a range of the same domain or none.
inline int push_plain_range(uint32_t domain, const wire::Name* name) {
  Lane* lane = this_lane;
  wire::Head head = wire::Head::make(wire::Kind::range, domain, 0, name->plain_id);
  if (lane->state != Lane::idle_with_cycles || head.name() == wire::NameId::none) [[unlikely]] {
    return push_named_range(domain, name);
  }
  lane->enter();
  wire::ThreadMemory& memory = lane->memory();
  const uint32_t count = memory.range_count.load(std::memory_order_relaxed);
  wire::OpenRange* range = memory.ranges.data() + count;
  if (count > 0) {
    const wire::Head outer = range[-1].head;
    if (count == wire::max_open_ranges || outer.aux() != domain || outer.count() == wire::Head::max_count) {
      [[unlikely]] {
        lane->set_state(Lane::idle_with_cycles);
        return push_named_range(domain, name);
      }
    }
    head.bits |= wire::Head::make({}, 0, outer.count() + 1).bits;
  }
  range->head = head;
  range->start = wire::cycle_counter();
  memory.range_count.store(count + 1, std::memory_order_release);
  lane->set_state(Lane::idle_with_cycles);
  return static_cast<int>(head.count());
}

inline int push_text_range(uint32_t domain, const char* text) {
  const wire::Name* name = text != nullptr ? remember_name(text) : nullptr;
  return name != nullptr ? push_plain_range(domain, name) : push_unremembered_range(domain, text);
}

inline int pop_plain_range(uint32_t domain) {
  Lane* lane = this_lane;
  if (lane->state != Lane::idle_with_cycles) [[unlikely]] {
    return pop_range(domain, nullptr);
  }
  lane->enter();
  const wire::Ticks end = wire::cycle_counter();
  wire::ThreadMemory& memory = lane->memory();
  const uint32_t count = memory.range_count.load(std::memory_order_relaxed);
  const wire::OpenRange& range = memory.innermost(count);
  const wire::Head head = range.head;
  // Kind and domain share the low 16 bits.
  if (static_cast<uint16_t>(head.bits) != wire::Head::make(wire::Kind::range, domain).bits ||
      !lane->ring.has_room(wire::words_of<wire::PlainSpan>)) [[unlikely]] {
    lane->set_state(Lane::idle_with_cycles);
    return pop_range(domain, nullptr);
  }
  // In this order, a kill in between leaves the range in both places and never in neither.
  lane->ring.write_span(memory.positions, memory.words(), &range, end);
  memory.range_count.store(count - 1, std::memory_order_release);
  lane->set_state(Lane::idle_with_cycles);
  return static_cast<int>(head.count());
}

}  // namespace timeloom::probe
