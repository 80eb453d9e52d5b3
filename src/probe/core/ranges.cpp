#include "probe/core/ranges.h"

#include "probe/core/environment.h"
#include "probe/core/recorder_link.h"
#include "probe/core/usage.h"
#include "probe/core/watcher.h"

namespace timeloom::probe {
namespace {

using wire::Details;
using wire::Head;
using wire::Kind;
using wire::OpenRange;

// In the id of a start/end range.
constexpr uint64_t start_was_dropped = uint64_t{1} << 63;
constexpr uint64_t starts_capture = uint64_t{1} << 62;
constexpr int point_shift = 56;

std::atomic<uint64_t> last_range_id = 0;

bool write_annotation(Lane& lane, const wire::Annotation& record, Text first, Text second,
                      wire::Loss loss = wire::Loss::ring_full) {
  bool is_first = true;
  if (write_text(lane, first, is_first) && write_text(lane, second, is_first)) {
    return write_record(lane, record, loss);
  }
  count_loss(loss);
  return false;
}

// The note's details, with its name cut and its fields left out as far as needed to fit in `room` bytes.
Details fitted(const Note& note, size_t room) {
  Details details = note.details;
  if (details.fields_size > 0 && details.text_size() > room) {
    details.fields_size = 0;
    count_loss(wire::Loss::payload_skipped);
  }
  if (details.name_size > room) {
    details.name_size = static_cast<uint32_t>(room);
    count_loss(wire::Loss::name_cut);
  }
  return details;
}

wire::NameId id_of(const Note& note) { return note.name != nullptr ? note.name->id : wire::NameId::none; }

// Returns the number of its point, or 0.
uint32_t tell_watcher(std::string_view name, Watcher::Moment moment, bool is_progress = false) {
  const uint32_t point = watcher->point_named(name, is_progress);
  watcher->pass(point, moment);
  return point;
}

std::string_view text_of(const wire::Name& name) { return {name.text(), name.size}; }
std::string_view text_of(const Note& note) {
  return note.name != nullptr ? text_of(*note.name) : std::string_view(note.text, note.details.name_size);
}
std::string_view text_of(const OpenRange& range, const wire::ThreadMemory& memory) {
  if (range.head.name() != wire::NameId::none) return text_of(name_at(range.head.name()));
  if (range.head.kind() != Kind::detailed_range) return {};
  return {&memory.text[range.text_offset], range.details.name_size};
}

bool write_note(Kind kind, uint32_t domain, uint64_t id, const Note& note, wire::Loss loss) {
  const LaneInUse lane;
  if (!lane) {
    count_loss(loss == wire::Loss::ring_full ? wire::Loss::no_ring : loss);
    return false;
  }
  const Details details = fitted(note, wire::max_open_text);
  return write_annotation(*lane, {Head::make(kind, domain, 0, id_of(note)), now(), id, details},
                          {note.text, details.name_size}, {note.fields, details.fields_size}, loss);
}

// These tell apart the ranges that a process has open at one time.
uint32_t key_of(const Lane& lane, uint32_t depth) { return (lane.start.serial << 12 ^ depth) << 1; }
uint32_t key_of(uint64_t id) { return static_cast<uint32_t>(id << 1 | 1); }

// The recorder has the message before the range has its start time, so the window holds all of the range.
bool open_capture_if_trigger(uint32_t domain, const Note& note, uint32_t range) {
  const bool is_named = note.name != nullptr ? note.name->plain_head.bits == 0
                                             : is_trigger_name(note.text, note.details.name_size);
  if (!is_named || !is_recording() || !is_trigger_domain(name_of_domain(domain))) return false;
  return open_capture(range);
}

size_t text_size(const OpenRange& range) {
  return range.head.kind() == Kind::detailed_range ? range.details.text_size() : 0;
}

void write_range(Lane& lane, const OpenRange& range, wire::Ticks end, uint8_t flags, Text more_fields) {
  const bool is_plain = range.head.kind() == Kind::range;
  if (is_plain && flags == 0 && more_fields.size == 0) {
    write_record(lane, wire::PlainSpan{range.head, range.start, end});
    return;
  }
  const Head head = Head::make(Kind::detailed_range, range.head.aux(), range.head.count(), range.head.name());
  Details details = is_plain ? Details{} : range.details;
  details.flags |= flags;
  details.fields_size = static_cast<uint16_t>(details.fields_size + more_fields.size);
  const Text own = {lane.memory().text.data() + (is_plain ? 0 : range.text_offset), text_size(range)};
  write_annotation(lane, {head, range.start, static_cast<uint64_t>(end), details}, own, more_fields);
}

__attribute__((noinline)) void write_usage(Lane& lane, wire::Ticks start, const wire::cpu::Readings& before) {
  wire::cpu::RangeUsage usage = {start, before};
  read_thread_usage(usage.after, false);
  write_cpu_record(lane, usage);
}

// Takes ranges out from anywhere in the stack, since each domain nests on its own.
void remove_ranges(Lane& lane, uint32_t first, uint32_t removed) {
  wire::ThreadMemory& memory = lane.memory();
  const uint32_t count = memory.range_count();
  size_t freed = 0;
  for (uint32_t i = first; i < first + removed; ++i) freed += text_size(memory.ranges[i]);
  for (uint32_t i = first + removed; i < count; ++i) {
    OpenRange range = memory.ranges[i];
    if (range.head.kind() == Kind::detailed_range && freed > 0) {
      char* text = memory.text.data() + range.text_offset;
      std::memmove(text - freed, text, text_size(range));
      range.text_offset -= freed;
    }
    memory.ranges[i - removed] = range;
    if (measures_ranges() && i < wire::max_measured_ranges) memory.readings[i - removed] = memory.readings[i];
  }
  memory.set_range_count(count - removed);
  lane.text_used -= freed;
}

// One more than the place of the domain's innermost range, or 0.
uint32_t find_innermost(const wire::ThreadMemory& memory, uint32_t domain) {
  uint32_t place = memory.range_count();
  while (place > 0 && memory.ranges[place - 1].head.aux() != domain) --place;
  return place;
}

}  // namespace

bool write_text(Lane& lane, Text text, bool& is_first) {
  const size_t longest = std::min<size_t>(lane.ring.capacity(), 32 << 10);
  while (text.size > 0) {
    const size_t size = std::min(text.size, longest);
    const Head head = Head::make(Kind::text, is_first ? 1 : 0, static_cast<uint32_t>(size));
    const size_t words = wire::record_words(head);
    if (!lane.ring.has_room(words) && !make_room(lane, words)) return false;
    lane.ring.next()[0] = head.bits;
    std::memcpy(lane.ring.next() + 1, text.bytes, size);
    lane.ring.publish(words);
    text = {text.bytes + size, text.size - size};
    is_first = false;
  }
  return true;
}

bool open_capture(uint32_t range) {
  const KeepErrno keep;
  return is_recording() && send_patiently({.kind = wire::Message::capture_open, .value = range});
}

void close_capture(uint32_t range) {
  const KeepErrno keep;
  if (is_recording()) send_patiently({.kind = wire::Message::capture_close, .value = range});
}

size_t copy_open_ranges(char* into, size_t room) {
  const LaneInUse lane;
  if (!lane) return 0;
  catch_up(*lane);
  const wire::ThreadMemory& memory = lane->memory();
  const auto name_size = [](const OpenRange& range) {
    return range.head.kind() == Kind::detailed_range ? range.details.name_size : 0;
  };
  const uint32_t count = memory.range_count();
  uint32_t first = count;
  for (size_t size = 0; first > 0; --first) {
    size += sizeof(OpenRange) + name_size(memory.ranges[first - 1]);
    if (size > room) break;
  }
  char* next = into;
  for (uint32_t i = first; i < count; ++i) {
    OpenRange range = memory.ranges[i];
    range.details.name_size = name_size(range);
    next = std::copy_n(reinterpret_cast<const char*>(&range), sizeof range, next);
    if (range.details.name_size > 0) {
      next = std::copy_n(&memory.text[range.text_offset], range.details.name_size, next);
    }
  }
  return static_cast<size_t>(next - into);
}

void catch_up(Lane& lane) {
  const uint32_t phase_now = current_phase();
  if (std::exchange(lane.phase, phase_now) == phase_now) return;
  lane.memory().set_range_count(0);
  lane.text_used = 0;
}

void abandon_ranges(Lane& lane, uint32_t count) {
  const wire::Ticks end = now();
  for (uint32_t i = count; i-- > 0;) {
    write_range(lane, lane.memory().ranges[i], end, Details::is_unfinished, {});
  }
  remove_ranges(lane, 0, count);
}

void close_functions(Lane& lane, uint32_t kept, bool have_ended) {
  wire::ThreadMemory& memory = lane.memory();
  const wire::Ticks end = now();
  for (uint32_t place = memory.function_count(); place-- > kept;) {
    const wire::functions::OpenFunction& call = memory.open_functions[place];
    if (watcher != nullptr) {
      watcher->pass(watcher->point_of_function(static_cast<uint32_t>(call.head.name())), Watcher::end);
    }
    const bool is_measured = have_ended && measures_ranges() && place < wire::max_measured_ranges;
    if (is_measured) write_usage(lane, call.start, memory.function_readings[place]);
    const uint8_t flags = is_measured ? Details::is_measured : have_ended ? 0 : Details::is_unfinished;
    write_range(lane, {call.head, call.start}, end, flags, {});
    memory.set_function_count(place);
  }
}

int push_range(uint32_t domain, const Note& note) {
  if (is_resting()) return not_tracked;
  const LaneInUse lane;
  if (!lane) {
    count_loss(wire::Loss::no_ring);
    return not_tracked;
  }
  catch_up(*lane);
  wire::ThreadMemory& memory = lane->memory();
  // A program that pushes and never pops must not block out the ranges that it does finish.
  uint32_t count = memory.range_count();
  const bool text_is_full = note.details.text_size() > memory.text.size() - lane->text_used;
  if (count == wire::max_open_ranges || (text_is_full && count > 1024)) {
    abandon_ranges(*lane, count / 2);
    count -= count / 2;
  }
  const uint32_t outer = find_innermost(memory, domain);
  const uint32_t depth = outer > 0 ? std::min(memory.ranges[outer - 1].head.count() + 1, Head::max_count) : 0;

  if (watcher != nullptr) tell_watcher(text_of(note), Watcher::begin);
  Details details = fitted(note, memory.text.size() - lane->text_used);
  if (open_capture_if_trigger(domain, note, key_of(*lane, depth))) details.flags |= Details::is_trigger;
  char* text = memory.text.data() + lane->text_used;
  if (details.name_size > 0) std::memcpy(text, note.text, details.name_size);
  if (details.fields_size > 0) std::memcpy(text + details.name_size, note.fields, details.fields_size);
  if (measures_ranges() && count < wire::max_measured_ranges) {
    details.flags |= Details::is_measured;
    read_thread_usage(memory.readings[count], true);
  }
  const bool is_plain = details.category == 0 && details.flags == 0 && details.text_size() == 0 &&
                        details.payload_kind == wire::PayloadKind::none;
  const Head head = Head::make(is_plain ? Kind::range : Kind::detailed_range, domain, depth, id_of(note));
  memory.ranges[count] = {head, now(), details, lane->text_used};
  lane->text_used += details.text_size();
  memory.set_range_count(count + 1);
  return static_cast<int>(depth);
}

int push_named_range(uint32_t domain, const wire::Name* name) {
  Note note;
  note.set_name(name);
  return push_range(domain, note);
}

int push_unremembered_range(uint32_t domain, const char* text) {
  Note note{.text = text};
  if (text != nullptr) note.details.name_size = static_cast<uint32_t>(strnlen(text, wire::max_open_text + 1));
  return push_range(domain, note);
}

int pop_range(uint32_t domain, const Note* more) {
  if (is_resting()) return not_tracked;
  const LaneInUse lane;
  if (!lane) return not_tracked;
  const wire::Ticks end = now();
  catch_up(*lane);
  const uint32_t place = find_innermost(lane->memory(), domain);
  // Its push may have come while the probes rested.
  if (place == 0 && lane->phase != 0) return not_tracked;
  if (place == 0) {
    count_loss(wire::Loss::pop_without_push);
    return no_such_range;
  }
  const OpenRange range = lane->memory().ranges[place - 1];
  if (watcher != nullptr) tell_watcher(text_of(range, lane->memory()), Watcher::end);
  if (range.head.kind() == Kind::detailed_range && (range.details.flags & Details::is_measured) != 0) {
    write_usage(*lane, range.start, lane->memory().readings[place - 1]);
  }
  write_range(*lane, range, end, 0, more != nullptr ? Text{more->fields, more->details.fields_size} : Text{});
  remove_ranges(*lane, place - 1, 1);
  if (range.head.kind() == Kind::detailed_range && (range.details.flags & Details::is_trigger) != 0) {
    close_capture(key_of(*lane, range.head.count()));
  }
  return static_cast<int>(range.head.count());
}

uint64_t start_range(uint32_t domain, const Note& note) {
  if (is_resting()) return start_was_dropped;
  uint64_t id = last_range_id.fetch_add(1, std::memory_order_relaxed) + 1;
  if (open_capture_if_trigger(domain, note, key_of(id))) id |= starts_capture;
  if (watcher != nullptr) id |= uint64_t{tell_watcher(text_of(note), Watcher::begin)} << point_shift;
  return write_note(Kind::range_start, domain, id, note, wire::Loss::ring_full) ? id : id | start_was_dropped;
}

void end_range(uint64_t id, const Note& more) {
  if (watcher != nullptr) watcher->pass(id >> point_shift & 63, Watcher::end);
  if ((id & start_was_dropped) == 0) write_note(Kind::range_end, 0, id, more, wire::Loss::range_end);
  if ((id & starts_capture) != 0) close_capture(key_of(id));
}

void write_instant(Kind kind, uint32_t domain, const Note& note) {
  if (is_resting()) return;
  if (watcher != nullptr && kind != Kind::counter) {
    tell_watcher(text_of(note), Watcher::instant, kind == Kind::progress);
  }
  write_note(kind, domain, 0, note, wire::Loss::ring_full);
}

}  // namespace timeloom::probe
