#include "probe/core/calls.h"

#include "probe/core/names.h"
#include "probe/core/raw.h"

namespace timeloom::probe {
namespace {

wire::Head head_of(CallSite& site) {
  wire::Head head{site.head.load(std::memory_order_acquire)};
  if (head.bits != 0) [[likely]] {
    return head;
  }
  // Not register_name(), which may allocate.
  const wire::Name* name = is_recording() ? append_name(site.name, std::strlen(site.name)) : nullptr;
  head = wire::Head::make(wire::Kind::call, static_cast<uint32_t>(site.type), 0,
                          name != nullptr ? name->id : wire::NameId::none);
  site.head.store(head.bits, std::memory_order_release);
  return head;
}

// A call that still runs has its frame above ours, unless we are on a signal stack.
uint32_t count_live_calls(const wire::ThreadMemory& memory, uint32_t count, uintptr_t here) {
  const KeepErrno keep;
  if (raw::on_signal_stack()) return count;
  while (count > 0 && memory.calls[count - 1].stack_pointer <= here) --count;
  return count;
}

}  // namespace

void abandon_calls(Lane& lane, uint32_t kept) {
  wire::ThreadMemory& memory = lane.memory();
  for (uint32_t count = memory.call_count.load(std::memory_order_relaxed); count > kept;) {
    const wire::OpenCall& call = memory.calls[--count];
    const auto head = wire::Head::make(wire::Kind::call, call.head.aux(), 1, call.head.name());
    write_record(lane, wire::Call{head, call.start, now(), {call.first_value}});
    memory.call_count.store(count, std::memory_order_release);
  }
}

void TimedCall::begin(CallSite& site, uint64_t first_value) {
  const LaneInUse lane;
  if (!lane) {
    start_ = now();
    return;
  }
  wire::ThreadMemory& memory = lane->memory();
  const auto here = reinterpret_cast<uintptr_t>(this);
  place_ = memory.call_count.load(std::memory_order_relaxed);
  if (place_ > 0 && memory.calls[place_ - 1].stack_pointer <= here) [[unlikely]] {
    place_ = count_live_calls(memory, place_, here);
    abandon_calls(*lane, place_);
  }
  lane_ = &*lane;
  head_ = head_of(site);
  start_ = now();
  if (place_ == wire::max_open_calls) return;
  memory.calls[place_] = {head_, start_, first_value, here};
  memory.call_count.store(place_ + 1, std::memory_order_release);
}

void TimedCall::end(const Values& values, uint64_t threshold) {
  if (start_ == wire::Ticks::none) return;
  const wire::Ticks finish = now();
  const bool is_kept = static_cast<uint64_t>(finish) - static_cast<uint64_t>(start_) >= threshold;
  const LaneInUse lane;
  if (!lane || lane_ == nullptr) {
    if (is_kept) count_loss(wire::Loss::no_ring);
    return;
  }
  wire::ThreadMemory& memory = lane->memory();
  // The lane is another if a signal handler forked meanwhile, and this is the child.
  const uint32_t count = &*lane == lane_ ? memory.call_count.load(std::memory_order_relaxed) : 0;
  if (count > place_ + 1) [[unlikely]] {
    abandon_calls(*lane, place_ + 1);
  }
  if (is_kept) write_record(*lane, wire::Call{head_, start_, finish, values});
  if (count > place_) memory.call_count.store(place_, std::memory_order_release);
}

void write_brief_call(CallSite& site, const TimedCall::Values& values) {
  const LaneInUse lane;
  if (!lane) return count_loss(wire::Loss::no_ring);
  const wire::Ticks time = now();
  write_record(*lane, wire::Call{head_of(site), time, time, values});
}

}  // namespace timeloom::probe
