// A fixed amount of work, about 30 frames deep. It prints its best round, and its pauses.
#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>

namespace {

// NOLINTNEXTLINE(misc-no-recursion)
__attribute__((noinline)) unsigned long descend(int depth, unsigned long state) {
  std::array<volatile unsigned long, 16> room{};
  if (depth > 0) return descend(depth - 1, state) + room[0];
  for (int i = 0; i < 100'000; ++i) state = state * state + 3;
  return state;
}

// The share of time that is taken from the thread, in pauses of over 3 microseconds.
// NOLINTNEXTLINE(misc-no-recursion)
__attribute__((noinline)) double watch_clock(int depth) {
  using namespace std::chrono_literals;
  std::array<volatile double, 16> room{};
  if (depth > 0) return watch_clock(depth - 1) + room[0];
  std::chrono::duration<double> lost{};
  for (auto last = std::chrono::steady_clock::now(), end = last + 300ms; last < end;) {
    const auto now = std::chrono::steady_clock::now();
    if (now - last > 3us) lost += now - last;
    last = now;
  }
  return lost / 300ms;
}

}  // namespace

int main() {
  unsigned long state = 1;
  std::chrono::duration<double> best = std::chrono::hours(1);
  for (int round = 0; round < 4; ++round) {
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < 800; ++i) state = descend(25, state);
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  std::printf("took %f %f %lu\n", best.count(), watch_clock(25), state);
}
