// A lane is a ring with its writer's private state. A thread has one, and takes a dead thread's if it can.
//
// Only one piece of code uses a lane at a time. A signal handler that interrupts a write finds the lane busy
// and goes on to a second lane of the same thread. So nothing here needs an atomic update, and no event of
// the handler is lost.
#pragma once

#include <csignal>

#include "probe/core/process.h"

namespace timeloom::probe {

// Lies just before its ThreadMemory, in a page that reads as zeros after a fork.
struct alignas(256) Lane {
  // `state` is one of these, or the stack address of the code that uses the lane.
  enum : uintptr_t {
    missing = 0,
    idle_with_cycles = 1,  // the only state that the fast paths accept
    idle_with_clock = 2,
  };

  uintptr_t state;
  wire::RingWriter ring;
  // The phase in which its open ranges began.
  uint32_t phase;
  size_t text_used;
  // For signal handlers that interrupt this lane's user.
  Lane* inner;
  // Written to the ring before any event of its thread.
  wire::ThreadNews start;
  bool is_announced;
  // Its thread is ours, so that thread's OS calls say nothing of the program.
  bool is_helper;
  // One more than the ring's tail when the recorder was last woken.
  uint64_t woke_at;
  Lane* next_in_process;
  // The tid of its thread, once that is on its way out.
  std::atomic<uint32_t> retired_tid;
  // One more than the id of the timer that samples its thread, or 0.
  std::atomic<int> timer;

  wire::ThreadMemory& memory() { return *reinterpret_cast<wire::ThreadMemory*>(this + 1); }

  void set_state(uintptr_t value) {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    state = value;
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }
  void enter() { set_state(reinterpret_cast<uintptr_t>(__builtin_dwarf_cfa())); }
};

// Never null: a thread with no lane points to one whose state is `missing`.
TIMELOOM_SHARED extern __thread Lane* this_lane __asm__("timeloom_this_lane")
    __attribute__((tls_model("initial-exec")));

TIMELOOM_SHARED uintptr_t idle_state();

// A lane that is free for this thread to use now, or null.
TIMELOOM_SHARED Lane* find_lane();

// Waits for room in the ring if need be. False if the record must be dropped.
TIMELOOM_SHARED bool make_room(Lane& lane, size_t words);

class LaneInUse {
 public:
  LaneInUse() : lane_(this_lane) {
    if (lane_->state - 1 >= Lane::idle_with_clock) [[unlikely]] {
      lane_ = find_lane();
    }
    if (lane_ == nullptr) return;
    idle_ = lane_->state;
    lane_->enter();
  }
  LaneInUse(const LaneInUse&) = delete;
  LaneInUse& operator=(const LaneInUse&) = delete;
  ~LaneInUse() {
    if (lane_ != nullptr) lane_->set_state(idle_);
  }

  explicit operator bool() const { return lane_ != nullptr; }
  Lane& operator*() const { return *lane_; }
  Lane* operator->() const { return lane_; }

 private:
  Lane* lane_;
  uintptr_t idle_ = 0;
};

template <class Record>
bool write_record(Lane& lane, const Record& record, wire::Loss loss = wire::Loss::ring_full) {
  if (!lane.ring.has_room(wire::words_of<Record>) && !make_room(lane, wire::words_of<Record>)) [[unlikely]] {
    count_loss(loss);
    return false;
  }
  lane.ring.write(record);
  return true;
}

template <class Record>
void write_cpu_record(Lane& lane, const Record& record) {
  struct WithHead {
    wire::Head head;
    Record record;
  };
  write_record(lane, WithHead{wire::Head::make(wire::Kind::cpu, Record::id, wire::words_of<Record>), record});
}

void wake_recorder(Lane& lane);

inline constexpr int timer_signal = SIGURG;
// Called first in each new thread.
TIMELOOM_SHARED extern std::atomic<void (*)()> on_thread_start;

// Once for each program.
void prepare_lanes();

// Makes the calling thread known, whether or not it ever has an event.
void attach_thread();

void forget_lane();

// A lane of no thread, whose users must take turns. Null if there can be none.
TIMELOOM_SHARED Lane* create_process_lane();

// Starts a detached thread of ours, with all signals blocked. It should call the second first.
TIMELOOM_SHARED bool start_helper_thread(void* (*routine)(void*));
TIMELOOM_SHARED void become_helper_thread(const char* name);

// Names the thread with this pthread_t or, if that is 0, this tid. A null name is the caller's own.
TIMELOOM_SHARED void name_thread(uint64_t handle, uint32_t tid, const char* name);

}  // namespace timeloom::probe
