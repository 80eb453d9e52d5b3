// What the probes of Vulkan, OpenGL, Direct3D 12 and OpenCL write, besides their calls. The records are
// framed as those of wire/gpu.h are, and have a ring of their own.
//
// A device's times are left in its own ticks. A *ticket* names a piece of work that can be waited for.
#pragma once

#include "wire/records.h"

namespace timeloom::wire::portable {

enum class Api : uint32_t { vulkan, opengl, dx12, opencl };
inline constexpr size_t api_count = 4;
inline constexpr std::array<const char*, api_count> sources = {"vulkan", "opengl", "dx12", "opencl"};
// Also the domains of their labels.
inline constexpr std::array<const char*, api_count> titles = {"Vulkan", "OpenGL", "Direct3D 12", "OpenCL"};

// A Call's values are its correlation; its result, with the NameId of its object above that; and by its form
// nothing, the ticket that it waited for, the ticket that it signals, or how many things it compiled.
enum class CallForm : uint8_t { plain, wait, signal, build };
inline constexpr uint32_t call_forms = 4;

constexpr CallType call_type(Api api, CallForm form) {
  return static_cast<CallType>(static_cast<uint32_t>(CallType::portable) +
                               static_cast<uint32_t>(api) * call_forms + static_cast<uint32_t>(form));
}
constexpr bool is_portable(uint32_t type) {
  return type - static_cast<uint32_t>(CallType::portable) < api_count * call_forms;
}
constexpr Api api_of(uint32_t type) {
  return Api{(type - static_cast<uint32_t>(CallType::portable)) / call_forms};
}
constexpr CallForm form_of(uint32_t type) {
  return static_cast<CallForm>((type - static_cast<uint32_t>(CallType::portable)) % call_forms);
}

inline constexpr uint32_t first_id = 64;

// A VkDevice, a context of OpenGL or a cl_device_id. The text is its model, a newline and its driver.
struct Device {
  static constexpr uint32_t id = first_id;
  uint32_t device;
  Api api;
  // All zeros if the API has none. `ordinal` then tells apart those of one model.
  std::array<uint8_t, 16> uuid;
  uint64_t memory_bytes;
  double tick_ns;
  uint32_t clock_bits;
  uint32_t ordinal;
};

// The device's clock showed `value` at some time between the two.
struct Reading {
  static constexpr uint32_t id = first_id + 1;
  uint64_t device;
  uint64_t value;
  Ticks before;
  Ticks after;
};

// The text says what kind of queue it is.
struct Queue {
  static constexpr uint32_t id = first_id + 2;
  uint32_t queue;
  uint32_t device;
};

// The text is the name that the program gave it.
struct QueueName {
  static constexpr uint32_t id = first_id + 3;
  uint64_t queue;
};

// Nothing will refer to these again. Any may be 0.
struct Gone {
  static constexpr uint32_t id = first_id + 4;
  uint32_t queue;
  uint32_t device;
  uint64_t surface;
};

// The text is its name, if it has one.
struct Work {
  static constexpr uint32_t id = first_id + 5;
  // What `values` holds follows each.
  enum Form : uint8_t {
    submission,
    commands,   // draws, dispatches, transfers
    secondary,  // the same
    kernel,     // the global and the local size, in three dimensions
    copy,       // bytes, and the wire::gpu::Copy numbers of both kinds of memory
    fill,       // bytes
    marker,
  };

  uint32_t queue;
  Form form;
  // A part lies within the last whole of its queue, which has the same `ticket`.
  uint8_t is_part;
  uint8_t is_timed;
  uint8_t unused;
  uint64_t start;
  uint64_t end;
  // It ran between these: the start of its call, and when it was found to be over.
  Ticks launched;
  Ticks seen;
  uint64_t correlation;
  uint64_t ticket;
  uint64_t awaited;
  std::array<uint64_t, 6> values;
};

// A label, in the order of its queue's work. The text is its name.
struct Mark {
  static constexpr uint32_t id = first_id + 6;
  enum Kind : uint8_t { begin, end, instant };
  // The last two have no time of their own: they hold the work that comes between their begin and their end.
  // Those of the queue nest apart from those of its command buffers.
  enum Timing : uint8_t { timed, untimed, between, of_queue };

  uint32_t queue;
  Api api;
  uint64_t time;
  uint64_t ticket;  // of the whole that it lies in
  uint32_t color;   // ARGB, or 0
  Kind kind;
  Timing timing;
  uint16_t unused;
};

// One more ticket that a queue's last whole waited for. With no queue, it is a call's that ended at `time`.
struct Wait {
  static constexpr uint32_t id = first_id + 7;
  uint32_t queue;
  uint32_t tid;
  Ticks time;
  uint64_t correlation;
  uint64_t ticket;
  uint64_t api;
};

// A present or a swap has returned.
struct Present {
  static constexpr uint32_t id = first_id + 8;
  Api api;
  uint32_t tid;
  Ticks time;
  uint64_t surface;
  uint64_t correlation;
};

struct Allocation {
  static constexpr uint32_t id = first_id + 9;
  uint32_t device;
  uint16_t is_release;
  uint16_t memory;
  Ticks time;
  uint64_t correlation;
  uint64_t handle;
  uint64_t bytes;
};

// As trace::memory_kind() names them.
enum Memory : uint16_t { pageable, pinned, on_device, image, shared };

// Why work has no times. The recorder's portable/untimed.cpp has the words for each.
enum class Reason : uint32_t {
  no_timestamps,
  unsupported,
  failed,
  destroyed,
  no_room,
  // The recorder finds these.
  in_flight,
  implausible,
  label,
  count,
};

struct Untimed {
  static constexpr uint32_t id = first_id + 10;
  Api api;
  Reason reason;
};

}  // namespace timeloom::wire::portable
