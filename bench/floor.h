// The least that a timed range can cost: two clock reads and two stores into a ring that is reused.
#pragma once

#include <array>
#include <cstdint>

#include "../src/wire/ticks.h"

namespace bench {

inline uint64_t ticks() { return static_cast<uint64_t>(timeloom::wire::cycle_counter()); }

class FloorRing {
 public:
  void range() {
    store(ticks());
    store(ticks());
  }

 private:
  void store(uint64_t value) {
    static_cast<volatile uint64_t*>(words_.data())[next_++ % words_.size()] = value;
  }

  std::array<uint64_t, (1 << 20) / 8> words_{};
  uint64_t next_ = 0;
};

}  // namespace bench
