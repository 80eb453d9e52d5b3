// The probe's state for the whole process. It starts on first use, which may come before our constructor.
#pragma once

#include <span>

#include "probe/core/hook.h"
#include "wire/session.h"
#include "wire/shared.h"

namespace timeloom::probe {

struct Lane;

// What a forked child must not inherit. The kernel zeroes it in the child, also after a raw clone.
struct alignas(4096) Image {
  enum State : uint8_t { fresh, starting, recording, dormant };

  std::atomic<State> state;
  uint32_t pid;
  uint64_t id;
  std::atomic<Lane*> lanes;
  std::atomic<uint32_t> retired_lanes;
  std::atomic<uint32_t> thread_serial;
  std::atomic<uint32_t> creating_lane;
  std::atomic<bool> is_waking;
  // One more than the recorder's heartbeat when a thread last gave up waiting for it.
  std::atomic<uint64_t> gave_up_at;
};

TIMELOOM_SHARED extern Image image;
TIMELOOM_SHARED extern wire::Settings settings;
// Stays at one address, also in a forked child, since NVTX handles point into it.
extern wire::ProcessMemory* process_memory;
// Small, because mlockall makes all of it resident. Names that do not fit travel with their events.
inline constexpr size_t process_memory_size = size_t{2} << 20;

// That of the process's memory, once there is one.
TIMELOOM_SHARED extern const std::atomic<uint32_t>* phase;

inline uint32_t current_phase() { return phase->load(std::memory_order_relaxed); }
// Between two recordings. What the recorder must know for the next one is still to be written.
inline bool is_resting() { return (current_phase() & 1) != 0; }

TIMELOOM_SHARED bool start_recording();

inline bool is_recording() {
  const Image::State state = image.state.load(std::memory_order_acquire);
  return state == Image::recording || (state != Image::dormant && start_recording());
}

// False in a vfork child, which runs on its parent's memory.
bool is_own_process();

// The recorder is gone or has had enough. Hooks pass straight through from now on.
void stop_recording();

void note_exit(int code);
// Only its parent can learn which signal ended a process.
TIMELOOM_SHARED void note_child_killed(int pid, int status);

TIMELOOM_SHARED void count_loss(wire::Loss loss, uint64_t count = 1);

TIMELOOM_SHARED std::atomic<uint32_t>& flush_requests();
TIMELOOM_SHARED std::span<const uint32_t> throttled_functions();
TIMELOOM_SHARED void add_in_flight(wire::portable::Api api, int64_t change);

// For a probe whose vendor holds records. It is called before _exit, which is certain, and before an exec,
// which may fail. Both may be in a signal handler.
using BeforeImageEnds = void (*)(bool is_certain);
enum class Vendor : uint8_t { nvidia, amd, count };
TIMELOOM_SHARED void call_before_image_ends(Vendor vendor, BeforeImageEnds prepare);
void prepare_for_end(bool is_certain);

inline bool has_flag(uint64_t flags) { return (settings.flags & flags) != 0; }

inline wire::Ticks now() {
  return (settings.flags & wire::Settings::use_cycles) != 0 ? wire::cycle_counter()
                                                            : wire::Ticks{wire::monotonic_ns()};
}

}  // namespace timeloom::probe
