// What the packets of one writer leave for its later ones: interned names, defaults and clocks.
#pragma once

#include <map>
#include <unordered_map>

#include "import/protobuf.h"
#include "import/tracks.h"

namespace timeloom::import::perfetto {

// The offsets of the clocks that all writers share, from the trace's own.
using ClockOffsets = std::map<uint64_t, uint64_t>;

class Sequence {
 public:
  // By the tag of their table in InternedData.
  enum Interned : uint8_t { category = 1, event_name = 2, argument_name = 3, argument_text = 29 };

  void clear() { *this = Sequence(); }
  void read_interned(std::string_view data);
  void read_defaults(std::string_view defaults);
  void read_clocks(std::string_view snapshot, ClockOffsets& shared);
  // The descriptor that older writers have in place of tracks.
  void read_thread(std::string_view descriptor);

  std::string_view text(Interned table, uint64_t id) const;
  uint64_t default_track() const { return default_track_; }
  ThreadKey thread() const { return thread_; }

  // It moves an incremental clock on. Sums wrap, and the caller checks the range.
  int64_t time(uint64_t stamp, std::optional<uint64_t> clock, const ClockOffsets& shared);
  int64_t older_time(uint64_t step_in_microseconds) {
    return static_cast<int64_t>((microseconds_ += step_in_microseconds) * 1000);
  }

 private:
  struct Clock {
    uint64_t reading = 0;
    uint64_t unit = 1;
    bool is_incremental = false;
    uint64_t offset = 0;
  };

  std::map<uint32_t, std::unordered_map<uint64_t, std::string>> interned_;
  std::map<uint64_t, Clock> clocks_;
  uint64_t default_clock_ = 0;
  uint64_t default_track_ = 0;
  ThreadKey thread_;
  uint64_t microseconds_ = 0;
};

}  // namespace timeloom::import::perfetto
