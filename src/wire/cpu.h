// What probes say of a thread's stack and of its use of the machine.
//
// Each is a head of Kind::cpu, whose `aux` is the record's `id` and whose `count` is the words that follow.
#pragma once

#include "wire/records.h"

namespace timeloom::wire::cpu {

// By their numbers in DWARF.
using Registers = std::array<uint64_t, 17>;

// Then come `stack_words` of the stack, from its pointer up, and then PythonEntries, innermost first.
struct Stack {
  static constexpr uint32_t id = 0;
  // 0 for a sample of a timer.
  Head call;
  Ticks start;
  Ticks end;
  // The call's first value, or the CPU time that the sample stands for.
  uint64_t value;
  // The address of Python's lock, or 0.
  uint64_t gil;
  uint32_t stack_words;
  uint16_t cpu;
  uint16_t holds_gil;
  Registers registers;
};

// A frame, whose name and file follow, padded to a word. Or, with an `anchor`, the end of the frames that one
// call of the interpreter runs: that is an address in its native frame.
struct PythonEntry {
  uint64_t anchor;
  uint32_t line;
  uint16_t name_size;
  uint16_t file_size;
};

// The text is /proc/self/maps.
struct Maps {
  static constexpr uint32_t id = 1;
  Ticks time;
};

inline constexpr size_t max_counters = 8;

// For perf_event_open.
struct Counter {
  uint32_t type = 0;
  uint32_t excludes_kernel = 0;
  uint64_t config = 0;
  uint64_t config1 = 0;
};

enum Used : uint8_t {
  user_ns,
  kernel_ns,
  cpu_ns,
  peak_bytes,
  minor_faults,
  major_faults,
  waits,
  preemptions,
  read_bytes,
  written_bytes,
  disk_read_bytes,
  disk_written_bytes,
  used_count
};
using Usage = std::array<uint64_t, used_count>;
inline constexpr uint64_t unknown = UINT64_MAX;

// A counter's value, and how long it has been enabled and really counting. As the kernel gives them.
using CounterReading = std::array<uint64_t, 3>;

struct Readings {
  Usage usage;
  std::array<CounterReading, max_counters> counters;
};

// Comes just before the range with this start.
struct RangeUsage {
  static constexpr uint32_t id = 2;
  Ticks start;
  Readings before;
  Readings after;
};

// A thread's schedstat, as it ends.
struct ThreadTimes {
  static constexpr uint32_t id = 3;
  Ticks time;
  uint64_t running_ns;
  uint64_t waiting_ns;
  uint64_t turns;
};

}  // namespace timeloom::wire::cpu
