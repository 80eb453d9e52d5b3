// Makes COUNT calls of 16 functions in random order, for uftrace to record. It is built with -pg.
#include <array>
#include <cstdint>
#include <cstdlib>
#include <utility>

namespace {

volatile uint64_t sink = 0;

template <int number>
__attribute__((noinline)) void work() {
  sink = number;
}

template <int... numbers>
constexpr std::array<void (*)(), sizeof...(numbers)> table_of(
    std::integer_sequence<int, numbers...> /*unused*/) {
  return {work<numbers>...};
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  static constexpr auto functions = table_of(std::make_integer_sequence<int, 16>());
  uint64_t state = 1;
  for (uint64_t left = std::strtoull(argv[1], nullptr, 10); left > 0; --left) {
    state = state * 6364136223846793005 + 1442695040888963407;
    functions[state >> 60]();
  }
}
