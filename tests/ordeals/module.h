// A module sets its runtime up in its first step. Any thread may take a step, one at a time.
#pragma once

#include <unistd.h>

#include <cstdio>

extern "C" void step();

inline void require(bool holds, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (holds) return;
  std::fprintf(stderr, "%s:%d: failed\n", file, line);
  _exit(99);
}
