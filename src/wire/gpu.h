// What a GPU probe writes into its process's one ring for device records.
//
// Each is a head of Kind::gpu, whose `aux` is the record's `id`, and then the struct. Text goes before it, as
// for an annotation. Times are nanoseconds on the vendor's clock, which is CLOCK_MONOTONIC unless a ClockPair
// has come. Both times are 0 for work that was never timed. Small numbers, such as kinds of copy, are
// CUPTI's.
#pragma once

#include "wire/records.h"
#include "wire/session.h"

namespace timeloom::wire::gpu {

inline constexpr uint32_t no_id = UINT32_MAX;
inline constexpr uint32_t name_slots = 16384;
inline constexpr size_t max_counters = 64;

// The recorder's gpu/problems.cpp has the words for each.
enum class Problem : uint32_t {
  no_library,
  library_too_new,
  second_subscriber,
  start_failed,
  kind_refused,
  fatal_error,
  vendor_warning,
  displaced,
  no_unified_memory,
  no_event_records,
  no_driver,
  no_such_device,
  counters_too_old,
  counters_unknown,
  counters_failed,
  counters_overflow,
  counters_instead_of_times,
};

// The vendor's library is loaded. The text is its path.
struct Session {
  static constexpr uint32_t id = 0;
  uint64_t version;
};

// The text has the details.
struct Trouble {
  static constexpr uint32_t id = 1;
  Problem problem;
  uint32_t code;
};

// Follows each flush.
struct Progress {
  static constexpr uint32_t id = 2;
  // On CLOCK_MONOTONIC. All that was launched before it has been written.
  uint64_t complete_until;
  // ProcessMemory::flush_request as the flush began.
  uint32_t request;
  enum : uint32_t { some_held_back, none_held_back, last } state;
};

struct ClockPair {
  static constexpr uint32_t id = 3;
  uint64_t vendor;
  uint64_t monotonic;
};

// The text is the kernel name that the slot stands for from now on.
struct KernelName {
  static constexpr uint32_t id = 4;
  uint64_t slot;
};

struct ApiCall {
  static constexpr uint32_t id = 5;
  uint64_t start;
  uint64_t end;
  Head call;
  uint32_t tid;
  uint32_t correlation;
  uint64_t result;
};

struct Place {
  uint32_t device;  // no_id if only the context says
  uint32_t context;
  uint32_t stream;
};

struct Work {
  uint64_t start;
  uint64_t end;
  Place place;
  uint32_t correlation;
};

struct Kernel {
  static constexpr uint32_t id = 6;
  Work work;
  uint64_t node;
  std::array<uint32_t, 6> grid_and_block;
  uint32_t static_shared;
  uint32_t dynamic_shared;
  uint32_t local_per_thread;
  uint16_t registers;
  uint16_t name_slot;
};

struct Copy {
  static constexpr uint32_t id = 7;
  // Migrations of unified memory have these kinds.
  enum : uint8_t { to_device = 11, to_host, between_devices };
  static constexpr uint8_t unknown = UINT8_MAX;

  Work work;
  uint64_t node;
  uint64_t bytes;
  uint64_t address;
  uint8_t kind;
  uint8_t source_memory;
  uint8_t destination_memory;
  uint8_t cause;
  uint32_t peer;  // the device that a peer copy goes to, or no_id
};

struct Fill {
  static constexpr uint32_t id = 8;
  Work work;
  uint64_t node;
  uint64_t bytes;
  uint32_t value;
  uint32_t memory;
};

struct GraphLaunch {
  static constexpr uint32_t id = 9;
  Work work;
  uint64_t executable;
};

struct Wait {
  static constexpr uint32_t id = 10;
  Work work;
  uint64_t event_use;
  uint32_t event;
  uint32_t kind;
};

// It has no time. That is its call's.
struct EventRecord {
  static constexpr uint32_t id = 11;
  Place place;
  uint32_t correlation;
  uint64_t event;
  uint64_t event_use;
};

// A fault of the host has no device, and `value` is then the instruction's address.
struct PageFault {
  static constexpr uint32_t id = 12;
  Work work;
  uint64_t address;
  uint64_t value;
};

struct Allocation {
  static constexpr uint32_t id = 13;
  Work work;
  uint64_t address;
  uint64_t bytes;
  uint64_t pool;
  uint32_t is_release;
  uint32_t memory;
};

struct PoolChange {
  static constexpr uint32_t id = 14;
  Work work;
  uint64_t address;
  uint64_t bytes;
  uint64_t used_bytes;
  uint64_t change;
};

struct Overhead {
  static constexpr uint32_t id = 15;
  uint64_t start;
  uint64_t end;
  uint32_t tid;  // 0 if it is no thread's
  uint32_t kind;
};

// As nvidia-smi and NVML write it.
inline std::array<char, 41> uuid_text(const std::array<uint8_t, 16>& uuid) {
  std::array<char, 41> text = {"GPU"};
  size_t size = 3;
  for (size_t i = 0; i < uuid.size(); ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text[size++] = '-';
    text[size++] = hex_digits[uuid[i] >> 4];
    text[size++] = hex_digits[uuid[i] & 15];
  }
  return text;
}

// The text is its model.
struct Device {
  static constexpr uint32_t id = 16;
  std::array<uint8_t, 16> uuid;
  uint64_t memory_bytes;
  uint64_t memory_bandwidth;
  uint64_t clock_hz;
  uint32_t index;
  uint32_t is_visible;
  uint32_t multiprocessors;
  uint16_t major;
  uint16_t minor;
};

struct Context {
  static constexpr uint32_t id = 17;
  Place null_stream;
  uint32_t green_parent;  // 0 if it is no green context
};

struct Stream {
  static constexpr uint32_t id = 18;
  uint32_t context;
  uint32_t stream;
  int32_t priority;
  uint32_t kind;
};

enum class Resource : uint32_t { device, context, stream };

// The text is the name that the program gave it.
struct ResourceName {
  static constexpr uint32_t id = 19;
  Resource resource;
  uint32_t number;
};

// A node of a graph is made. For a copy, `original` says of which. Otherwise the text has the thread's open
// ranges, outermost first: each an OpenRange, and then its name if the head has none.
struct Node {
  static constexpr uint32_t id = 20;
  uint64_t node;
  uint64_t original;
};

// The text is the counters of KernelCounters: a line for each, with its name, a tab and its unit.
struct CounterNames {
  static constexpr uint32_t id = 21;
  uint64_t count;
};

// The text is a double for each counter.
struct KernelCounters {
  static constexpr uint32_t id = 22;
  Ticks time;
  uint32_t tid;
  uint32_t correlation;
  uint64_t name_slot;
};

}  // namespace timeloom::wire::gpu
