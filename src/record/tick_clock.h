// Converts the probes' ticks to the trace's clock, CLOCK_MONOTONIC, by a continuous line in pieces.
//
// The line never changes for ticks from before the last sync(). So a tick gives the same time whenever it is
// converted, and a span that ends hours after it began still holds its children. Only after very many bends
// are the oldest pieces joined, so that a server's recorder does not grow.
#pragma once

#include <vector>

#include "base/bytes.h"
#include "trace/model.h"
#include "wire/ticks.h"

namespace timeloom::record {

// Whether the CPU's counter runs at one rate, and the kernel trusts it to be the same on every core.
bool cycle_counter_is_trusted();

struct ClockReading {
  uint64_t ticks = 0;
  trace::Nanos nanos = 0;
};

class TickLine {
 public:
  struct Piece {
    ClockReading start;
    uint64_t rate = 0;  // nanoseconds for a tick, times 2^40

    trace::Nanos at(uint64_t ticks) const {
      return start.nanos + static_cast<trace::Nanos>(Uint128{ticks - start.ticks} * rate >> 40);
    }
  };

  // The last piece, as far as it is fixed.
  struct Stretch {
    Piece piece;
    uint64_t horizon;

    bool holds(uint64_t start, uint64_t end) const {
      return piece.start.ticks <= start && start <= end && end <= horizon;
    }
  };

  TickLine(ClockReading first, ClockReading second);

  // Bends the line after the last reading, if it would miss this one by much.
  void add(ClockReading reading);

  trace::Nanos to_nanos(uint64_t ticks) const {
    // The target could write anything, but no event is from the future.
    ticks = std::min(ticks, horizon_);
    return ticks >= current_.start.ticks ? current_.at(ticks) : in_the_past(ticks);
  }

  Stretch current() const { return {current_, horizon_}; }
  uint64_t ticks_in(trace::Nanos length) const;
  size_t pieces() const { return earlier_.size() + 1; }

 private:
  static uint64_t rate_between(ClockReading from, ClockReading to);
  void join_oldest();
  trace::Nanos in_the_past(uint64_t ticks) const;

  std::vector<Piece> earlier_;
  Piece current_;
  uint64_t horizon_;
};

class TickClock {
 public:
  // Takes a third of a millisecond, to measure the counter's rate.
  explicit TickClock(bool use_cycles);

  bool uses_cycles() const { return use_cycles_; }
  // CLOCK_MONOTONIC at the trace's time 0.
  int64_t origin() const { return origin_; }
  trace::Nanos now() const { return static_cast<int64_t>(wire::monotonic_ns()) - origin_; }

  // Call it after seeing ticks and before converting them.
  void sync() {
    const ClockReading reading = read();
    line_.add(reading);
    last_sync_ = reading.nanos;
  }
  trace::Nanos last_sync() const { return last_sync_; }

  trace::Nanos to_nanos(wire::Ticks ticks) const { return line_.to_nanos(static_cast<uint64_t>(ticks)); }
  TickLine::Stretch current() const { return line_.current(); }
  // Rounded up, with a margin for the error in the rate.
  uint64_t ticks_in(trace::Nanos length) const { return line_.ticks_in(length); }

 private:
  ClockReading read() const;
  TickLine calibrate() const;

  bool use_cycles_;
  int64_t origin_;
  TickLine line_;
  trace::Nanos last_sync_ = 0;
};

}  // namespace timeloom::record
