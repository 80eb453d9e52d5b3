// A module sets its runtime up in its first step. Any thread may take a step, one at a time.
#pragma once

#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

extern "C" void step();

inline void require(bool holds, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (holds) return;
  std::fprintf(stderr, "%s:%d: failed\n", file, line);
  _exit(99);
}

// From a vendor's library that the build does not know of. The variable has its path.
template <class Function>
Function* function_from(const char* variable, const char* name) {
  void* library = dlopen(std::getenv(variable), RTLD_NOW);
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  require(function != nullptr);
  return reinterpret_cast<Function*>(function);
}
