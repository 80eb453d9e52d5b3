// Makes COUNT ranges of one kind, for figures about a whole recording.
//
//   ranges floor|scope|push_a COUNT   as fast as it can
//   ranges random COUNT               lengths uniform in 0 to 5 us, gaps in 0 to 1 us, and 16 random names
//
// It prints the nanoseconds that its exit began at, on CLOCK_MONOTONIC, and its peak memory in kB.
#include <nvtx3/nvToolsExt.h>
#include <sys/resource.h>
#include <timeloom/annotate.h>

#include <cstdio>
#include <random>
#include <string>
#include <vector>

#include "floor.h"

namespace {

using timeloom::wire::monotonic_ns;

double ticks_per_ns() {
  const uint64_t start = monotonic_ns();
  const uint64_t start_ticks = bench::ticks();
  while (monotonic_ns() < start + 20'000'000) {
  }
  return static_cast<double>(bench::ticks() - start_ticks) / static_cast<double>(monotonic_ns() - start);
}

void spin(uint64_t length) {
  for (const uint64_t end = bench::ticks() + length; bench::ticks() < end;) {
  }
}

void random_ranges(uint64_t count) {
  std::vector<std::string> names(16);
  for (size_t i = 0; i < names.size(); ++i) names[i] = "range " + std::to_string(i);
  const double rate = ticks_per_ns();
  // The Mersenne Twister pauses to refill its state, which would put gaps far over 1 us among the others.
  std::linear_congruential_engine<uint64_t, 6364136223846793005, 1442695040888963407, 0> random(1);
  std::uniform_int_distribution<uint64_t> length(0, static_cast<uint64_t>(5000 * rate));
  std::uniform_int_distribution<uint64_t> gap(0, static_cast<uint64_t>(1000 * rate));
  for (uint64_t i = 0; i < count; ++i) {
    const uint64_t inside = length(random);
    spin(gap(random));
    nvtxRangePushA(names[random() >> 60].c_str());
    spin(inside);
    nvtxRangePop();
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const std::string kind = argv[1];
  const uint64_t count = std::stoull(argv[2]);
  if (kind == "floor") {
    static bench::FloorRing ring;
    for (uint64_t i = 0; i < count; ++i) ring.range();
  } else if (kind == "scope") {
    for (uint64_t i = 0; i < count; ++i) {
      TIMELOOM_SCOPE("an annotated scope");
    }
  } else if (kind == "push_a") {
    for (uint64_t i = 0; i < count; ++i) {
      nvtxRangePushA("a range with a plain name");
      nvtxRangePop();
    }
  } else if (kind == "random") {
    random_ranges(count);
  } else {
    return 2;
  }
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  std::printf("%lu %ld\n", monotonic_ns(), usage.ru_maxrss);
}
