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

struct Text {
  const char* bytes;
  size_t size;
};

// For the record that follows. `is_first` says whether that has had no text yet.
TIMELOOM_SHARED bool write_text(Lane& lane, Text text, bool& is_first);

// `range` tells apart the triggers that a process has open at one time.
inline constexpr uint32_t profiler_range = wire::Message::profiler_range;
TIMELOOM_SHARED bool open_capture(uint32_t range);
TIMELOOM_SHARED void close_capture(uint32_t range);

// The innermost ranges of this thread that fit, as wire::gpu::Node has them. Returns their size.
TIMELOOM_SHARED size_t copy_open_ranges(char* into, size_t room);

// Forgets the ranges of an earlier phase, whose pops may have gone unseen.
void catch_up(Lane& lane);

// Writes the outermost `count` open ranges as unfinished.
void abandon_ranges(Lane& lane, uint32_t count);

// Writes all but the outermost `kept` calls of instrumented functions. They end now, or else are unfinished.
TIMELOOM_SHARED void close_functions(Lane& lane, uint32_t kept, bool have_ended);

// The fast paths, for a range with a name and nothing else, inside a range of the same domain or none.
// Next to two clock reads, every five instructions here are a percent. So the domain comes ready to use, as a
// head that has only its `aux`.
constexpr wire::Head domain_head(uint32_t domain) { return wire::Head::make({}, domain); }

__attribute__((always_inline)) inline int push_plain_range(wire::Head domain, const wire::Name* name) {
  const uint32_t phase_now = current_phase();
  if ((phase_now & 1) != 0) return not_tracked;
  Lane* lane = this_lane;
  wire::Head head = name->plain_head;
  if (lane->state != Lane::idle_with_cycles || head.bits == 0 || lane->phase != phase_now) [[unlikely]] {
    return push_named_range(domain.aux(), name);
  }
  lane->enter();
  head.bits |= domain.bits;
  wire::ThreadMemory& memory = lane->memory();
  const uint32_t bytes = memory.range_bytes.load(std::memory_order_relaxed);
  if (bytes > 0) {
    // The low half of a head is kind, domain and depth. Past the greatest depth, that wraps to 0.
    const uint32_t inner = (static_cast<uint32_t>(memory.innermost(bytes)->head.bits) & ~15U) + (1U << 16);
    if (bytes == sizeof memory.ranges || static_cast<uint16_t>(inner) != domain.bits || inner >> 16 == 0) {
      [[unlikely]] {
        lane->set_state(Lane::idle_with_cycles);
        return push_named_range(domain.aux(), name);
      }
    }
    head.bits |= inner;
  }
  wire::OpenRange* range = memory.innermost(size_t{bytes} + sizeof(wire::OpenRange));
  range->head = head;
  range->start = wire::cycle_counter();
  memory.range_bytes.store(bytes + sizeof(wire::OpenRange), std::memory_order_release);
  lane->set_state(Lane::idle_with_cycles);
  return static_cast<int>(head.count());
}

__attribute__((always_inline)) inline int push_text_range(wire::Head domain, const char* text) {
  if (is_resting()) return not_tracked;
  const wire::Name* name = text != nullptr ? remember_name(text) : nullptr;
  return name != nullptr ? push_plain_range(domain, name) : push_unremembered_range(domain.aux(), text);
}

__attribute__((always_inline)) inline int pop_plain_range(wire::Head domain) {
  const uint32_t phase_now = current_phase();
  if ((phase_now & 1) != 0) return not_tracked;
  Lane* lane = this_lane;
  if (lane->state != Lane::idle_with_cycles || lane->phase != phase_now) [[unlikely]] {
    return pop_range(domain.aux(), nullptr);
  }
  lane->enter();
  const wire::Ticks end = wire::cycle_counter();
  wire::ThreadMemory& memory = lane->memory();
  const uint32_t bytes = memory.range_bytes.load(std::memory_order_relaxed);
  const wire::OpenRange* range = memory.innermost(bytes);
  const wire::Head head = range->head;
  // Kind and domain share the low 16 bits.
  if (static_cast<uint16_t>(head.bits ^ domain.bits) != wire::Head::make(wire::Kind::range).bits ||
      !lane->ring.has_room(wire::words_of<wire::PlainSpan>)) [[unlikely]] {
    lane->set_state(Lane::idle_with_cycles);
    return pop_range(domain.aux(), nullptr);
  }
  // In this order, a kill in between leaves the range in both places and never in neither.
  lane->ring.write_span(memory.positions, memory.words(), {head, range->start, end});
  memory.range_bytes.store(bytes - sizeof(wire::OpenRange), std::memory_order_release);
  lane->set_state(Lane::idle_with_cycles);
  return static_cast<int>(head.count());
}

}  // namespace timeloom::probe
