// The numbers of the fields of Perfetto's protobuf that its importer and its exporter use, by message.
#pragma once

#include <cstdint>

namespace timeloom::trace::perfetto {

inline constexpr uint32_t packet_in_trace = 1;
inline constexpr uint64_t wall_clock = 1;
inline constexpr uint64_t boot_clock = 6;
// The 64 from here belong to the writer that defines them.
inline constexpr uint64_t first_own_clock = 64;

// TracePacket, and TracePacketDefaults
namespace packet {
enum : uint32_t {
  kernel_events = 1,
  clocks = 6,
  time = 8,
  sequence = 10,
  event = 11,
  interned = 12,
  flags = 13,
  state_cleared = 41,
  follows_loss = 42,
  process = 43,
  thread = 44,
  compressed = 50,
  clock = 58,
  defaults = 59,
  track = 60,
  sample = 66,
  is_first = 87
};
enum Flags : uint32_t { clears_state = 1, needs_state = 2 };
}  // namespace packet

// TrackEvent
namespace event {
enum : uint32_t {
  time_step = 1,
  category_id = 3,
  argument = 4,
  legacy = 6,
  type = 9,
  name_id = 10,
  track = 11,
  microseconds = 16,
  category = 22,
  name = 23,
  integer = 30,
  old_flows = 36,
  old_ending_flows = 42,
  real = 44,
  flows = 47,
  ending_flows = 48
};
enum Type : uint32_t { begin = 1, end = 2, instant = 3, counter = 4 };
}  // namespace event

// TrackEvent.LegacyEvent
namespace legacy {
enum : uint32_t {
  name_id = 1,
  phase = 2,
  duration = 3,
  id = 6,
  local_id = 10,
  global_id = 11,
  binds_to_enclosing = 12,
  pid = 18,
  tid = 19
};
}  // namespace legacy

// DebugAnnotation
namespace argument {
enum : uint32_t {
  name_id = 1,
  boolean = 2,
  natural = 3,
  integer = 4,
  real = 5,
  text = 6,
  pointer = 7,
  json = 9,
  name = 10,
  member = 11,
  item = 12,
  text_id = 17
};
}  // namespace argument

// TrackDescriptor, and those of a process, a thread and a counter
namespace track {
enum : uint32_t { id = 1, name = 2, process = 3, thread = 4, parent = 5, counter = 8, static_name = 10 };
}  // namespace track
namespace process {
enum : uint32_t { pid = 1, name = 6 };
}  // namespace process
namespace thread {
enum : uint32_t { pid = 1, tid = 2, name = 5, reference_time = 6 };
}  // namespace thread
namespace counter {
enum : uint32_t { unit = 3, multiplier = 4, is_incremental = 5, unit_name = 6 };
}  // namespace counter

// InternedData, and any of its strings
namespace tables {
enum : uint32_t {
  categories = 1,
  event_names = 2,
  argument_names = 3,
  functions = 5,
  frames = 6,
  stacks = 7,
  paths = 17,
  mappings = 19
};
}  // namespace tables
namespace interned {
enum : uint32_t { id = 1, text = 2 };
}  // namespace interned

// Frame, Callstack, Mapping and PerfSample
namespace frame {
enum : uint32_t { function = 2, mapping = 3, address = 4, frames_of_stack = 2, path_of_mapping = 7 };
}  // namespace frame
namespace sample {
enum : uint32_t { cpu = 1, pid = 2, tid = 3, stack = 4 };
}  // namespace sample

// ClockSnapshot, and one of its clocks
namespace snapshot {
enum : uint32_t { clock = 1 };
}  // namespace snapshot
namespace clock {
enum : uint32_t { id = 1, reading = 2, is_incremental = 3, unit = 4 };
}  // namespace clock

}  // namespace timeloom::trace::perfetto
