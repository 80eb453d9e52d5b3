// Times a call into another library, and shows it as in progress meanwhile.
#pragma once

#include "probe/core/lane.h"

namespace timeloom::probe {

// One for each hooked function.
struct CallSite {
  const char* name;
  wire::CallType type;
  // The bits of its records' head, from its first call on.
  std::atomic<uint64_t> head = 0;
};

TIMELOOM_SHARED wire::Head name_call(CallSite& site);

inline wire::Head head_of(CallSite& site) {
  const wire::Head head{site.head.load(std::memory_order_acquire)};
  return head.bits != 0 ? head : name_call(site);
}

// It has no destructor: cancellation and longjmp may leave the hook at any time. The next call, or the
// thread's exit, then writes this one as unfinished.
class TimedCall {
 public:
  using Values = std::array<uint64_t, 3>;

  // Both keep errno.
  TIMELOOM_SHARED void begin(CallSite& site, uint64_t first_value = 0);
  // Records the call if it took `threshold` ticks or more. `kind` says when it gets a stack.
  TIMELOOM_SHARED void end(const Values& values, uint64_t threshold = 0,
                           wire::StackOn kind = wire::StackOn::os_call);

  // The same, inline, for an API whose calls are many and short. `end_quickly` takes no stack.
  __attribute__((always_inline)) void begin_quickly(CallSite& site, uint64_t first_value) {
    Lane* lane = this_lane;
    const wire::Head head{site.head.load(std::memory_order_acquire)};
    if (lane->state != Lane::idle_with_cycles || head.bits == 0 ||
        lane->memory().call_count.load(std::memory_order_relaxed) != 0) [[unlikely]] {
      return begin(site, first_value);
    }
    lane->enter();
    const wire::Ticks start = wire::cycle_counter();
    lane_ = lane;
    head_ = head;
    start_ = start;
    lane->memory().calls[0] = {head, start, first_value, reinterpret_cast<uintptr_t>(this)};
    lane->memory().call_count.store(1, std::memory_order_release);
    lane->set_state(Lane::idle_with_cycles);
  }

  __attribute__((always_inline)) void end_quickly(uint64_t first, uint64_t second, uint64_t third) {
    Lane* lane = this_lane;
    if (lane == lane_ && lane->state == Lane::idle_with_cycles) [[likely]] {
      lane->enter();
      wire::ThreadMemory& memory = lane->memory();
      const bool is_simple = memory.call_count.load(std::memory_order_relaxed) == place_ + 1 &&
                             lane->ring.has_room(wire::words_of<wire::Call>);
      if (is_simple) [[likely]] {
        const auto finish = static_cast<uint64_t>(wire::cycle_counter());
        volatile uint64_t* record = lane->ring.next();
        record[0] = head_.bits;
        record[1] = static_cast<uint64_t>(start_);
        record[2] = finish;
        record[3] = first;
        record[4] = second;
        record[5] = third;
        lane->ring.publish(wire::words_of<wire::Call>);
        memory.call_count.store(place_, std::memory_order_release);
        return lane->set_state(Lane::idle_with_cycles);
      }
      lane->set_state(Lane::idle_with_cycles);
    }
    end({first, second, third});
  }

  wire::Ticks start() const { return start_; }

 private:
  Lane* lane_ = nullptr;
  wire::Head head_;
  wire::Ticks start_ = wire::Ticks::none;
  uint32_t place_ = 0;
};

// Records a call that has just returned and took no measurable time.
TIMELOOM_SHARED void write_brief_call(CallSite& site, const TimedCall::Values& values);

// For a call whose record comes another way: it is only shown as in progress, with `id` as its first value.
// A call inside such a call is not shown. Both say whether they did anything.
TIMELOOM_SHARED bool show_call(CallSite& site, uint64_t id);
TIMELOOM_SHARED bool hide_call(CallSite& site, uint64_t id, wire::StackOn kind);

// Writes all but the outermost `kept` calls in progress as unfinished.
void abandon_calls(Lane& lane, uint32_t kept);

// The timers go on at rest, so the waits that they could interrupt still hold them back.
inline bool traces_osrt() {
  return has_flag(wire::Settings::trace_osrt) &&
         (!is_resting() || has_flag(wire::Settings::hold_timer_in_waits));
}

}  // namespace timeloom::probe
