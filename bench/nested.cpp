// Usage: nested THREADS COUNT. The threads make COUNT ranges in all, in steps of ten on three levels.
#include <timeloom/annotate.h>

#include <string>
#include <thread>
#include <vector>

namespace {

void layers() {
  for (int layer = 0; layer < 3; ++layer) {
    TIMELOOM_SCOPE("layer");
    {
      TIMELOOM_SCOPE("attention");
    }
    {
      TIMELOOM_SCOPE("feed forward");
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  std::vector<std::jthread> threads(std::stoull(argv[1]));
  const uint64_t steps = std::stoull(argv[2]) / threads.size() / 10;
  for (std::jthread& thread : threads) {
    thread = std::jthread([steps] {
      for (uint64_t step = 0; step < steps; ++step) {
        TIMELOOM_SCOPE("step");
        layers();
      }
    });
  }
}
