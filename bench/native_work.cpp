// A fixed amount of work, about 30 frames deep. It prints how long that took.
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

}  // namespace

int main() {
  const auto start = std::chrono::steady_clock::now();
  unsigned long state = 1;
  for (int i = 0; i < 5000; ++i) state = descend(25, state);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  std::printf("took %f %lu\n", time.count(), state);
}
