// The probes' clock. This is the only file of the probes that knows a CPU.
#pragma once

#include <cstdint>
#include <ctime>

namespace timeloom::wire {

// Cycles of the CPU's counter or, where that cannot be trusted, nanoseconds of CLOCK_MONOTONIC.
// Only the recorder converts them.
enum class Ticks : uint64_t { none = 0 };

inline uint64_t monotonic_ns() {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  return static_cast<uint64_t>(now.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(now.tv_nsec);
}

#if defined(__x86_64__)
inline constexpr bool has_cycle_counter = true;
inline Ticks cycle_counter() { return Ticks{__builtin_ia32_rdtsc()}; }
#else
inline constexpr bool has_cycle_counter = false;
inline Ticks cycle_counter() { return Ticks{monotonic_ns()}; }
#endif

}  // namespace timeloom::wire
