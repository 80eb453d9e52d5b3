#pragma once

#include <sys/random.h>

#include <cstdint>

#include "base/error.h"

namespace timeloom::record {

inline uint64_t random_word() {
  uint64_t word = 0;
  if (getrandom(&word, sizeof word, 0) != sizeof word) {
    throw Error("the getrandom system call is refused. Allow it in the container's seccomp profile.");
  }
  return word;
}

}  // namespace timeloom::record
