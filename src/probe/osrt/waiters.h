// Which locks have a thread waiting, so that an unlock costs one load where none has.
//
// Addresses share slots. A slot knows the address of its waiters by a tag, unless they wait for different
// ones, so a wrong "yes" is rare and a wrong "no" impossible.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace timeloom::probe {

class Waiters {
 public:
  // What a slot held at one moment.
  enum class Snapshot : uint64_t {};

  void arrive(const void* address) {
    std::atomic<uint64_t>& slot = slot_of(address);
    uint64_t old = slot.load(std::memory_order_relaxed);
    uint64_t next = 0;
    do {
      const bool is_alone = (old & count_mask) == 0 || (old & tag_mask) == tag_of(address);
      next = (is_alone ? tag_of(address) : mixed) | ((old + one_arrival) & arrivals_mask) |
             ((old + 1) & count_mask);
    } while (!slot.compare_exchange_weak(old, next));
  }

  void leave(const void* address) { slot_of(address).fetch_sub(1, std::memory_order_relaxed); }

  Snapshot look(const void* address) { return Snapshot{slot_of(address).load(std::memory_order_relaxed)}; }

  static bool has_waiter(const void* address, Snapshot snapshot) {
    const auto bits = static_cast<uint64_t>(snapshot);
    return (bits & count_mask) != 0 && may_be_for(address, bits);
  }

  // Whether a waiter has come since the snapshot, even one that has left again.
  bool had_arrival(const void* address, Snapshot before) {
    const auto bits = static_cast<uint64_t>(look(address));
    return ((bits ^ static_cast<uint64_t>(before)) & arrivals_mask) != 0 && may_be_for(address, bits);
  }

  void clear() {
    for (std::atomic<uint64_t>& slot : slots_) {
      if (slot.load(std::memory_order_relaxed) != 0) slot.store(0, std::memory_order_relaxed);
    }
  }

 private:
  static constexpr uint64_t count_mask = (uint64_t{1} << 24) - 1;
  static constexpr uint64_t one_arrival = uint64_t{1} << 24;
  static constexpr uint64_t arrivals_mask = uint64_t{0xffff} << 24;
  static constexpr uint64_t tag_mask = ~uint64_t{0} << 40;
  static constexpr uint64_t mixed = 0;

  static uint64_t hash(const void* address) {
    return reinterpret_cast<uintptr_t>(address) * 0x9e3779b97f4a7c15;
  }
  static uint64_t tag_of(const void* address) { return (hash(address) << 12) & tag_mask; }
  static bool may_be_for(const void* address, uint64_t bits) {
    return (bits & tag_mask) == mixed || (bits & tag_mask) == tag_of(address);
  }
  std::atomic<uint64_t>& slot_of(const void* address) { return slots_[hash(address) >> 52]; }

  std::array<std::atomic<uint64_t>, 4096> slots_{};
};

}  // namespace timeloom::probe
