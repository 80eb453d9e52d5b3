// A server that ticks every 200 us. For each line of its input it prints the longest tick since the last, in
// ns.
#include <poll.h>
#include <timeloom/annotate.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "floor.h"

int main() {
  uint64_t longest = 0;
  for (uint64_t last = timeloom::wire::monotonic_ns();;) {
    TIMELOOM_SCOPE("tick");
    pollfd input = {STDIN_FILENO, POLLIN, 0};
    const timespec period = {0, 200'000};
    const bool has_line = ppoll(&input, 1, &period, nullptr) > 0;
    const uint64_t now = timeloom::wire::monotonic_ns();
    longest = std::max(longest, now - last);
    last = now;
    if (char c = 0; has_line && read(STDIN_FILENO, &c, 1) != 1) return 0;
    if (!has_line) continue;
    std::printf("%lu\n", longest);
    std::fflush(stdout);
    longest = 0;
  }
}
