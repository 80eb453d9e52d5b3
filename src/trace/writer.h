// Writes a .tloom file. Every block is whole when it is handed on, and comes after all that it refers to, so
// the file is valid at every moment.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <unordered_map>

#include "trace/clock_map.h"
#include "trace/event_buffer.h"
#include "trace/index.h"
#include "trace/names.h"

namespace timeloom::trace {

struct WriterLimits {
  size_t segment_events = size_t{1} << 20;
  size_t segment_bytes = size_t{8} << 20;
  size_t index_fan_out = 256;
  Effort effort = Effort::usual;
  // Each segment defines all tracks that have not ended, since those before it may be thrown away.
  bool repeats_tracks = false;
};

class Writer {
 public:
  // Takes the next bytes of the file.
  using Sink = std::function<void(std::string)>;

  // A span in progress. It holds its name as text because it may outlive the segment.
  struct Open {
    TypeId type{};
    Nanos start = 0;
    std::string name;
    std::vector<uint64_t> values;  // of the type's first columns; numbers only
    bool operator==(const Open&) const = default;
  };

  Writer(Sink sink, Attributes run, WriterLimits limits = {});
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  // Goes on in another file, with the same types and tracks. `zero` is the time that that file calls 0.
  // The one before is left as it is, so finish it first.
  void start_file(Sink sink, Attributes run, Nanos zero, WriterLimits limits = {});

  // An equal type gets the same id.
  TypeId declare(const Type& type);

  const Type& type(TypeId id) const { return types_[number(id)].type; }

  TrackId add_track(Track track);
  const Track& track(TrackId id) const { return tracks_.at(id).track; }
  // For changing the name or the attributes. The last definition in the file counts.
  Track& edit_track(TrackId id);
  // Lets the writer forget a track that nothing will refer to again.
  void retire_track(TrackId id);

  void add_clock_pair(TrackId clock, ClockPair pair);

  // These ids hold until segment() changes, which it does only in end_segment().
  StringId intern(std::string_view text) { return names_.intern(text); }
  StackId intern(const Frame& frame) { return names_.intern(frame); }
  std::string_view text(StringId id) const { return names_[id]; }
  uint32_t segment() const { return segment_; }

  // `values` has one item for each of the type's columns. The event must not end before it starts.
  void add(TypeId type, const Event& event, const uint64_t* values) {
    EventBuffer& buffer = types_[number(type)].buffer;
    buffer.add(event, values);
    ++segment_events_;
    if (buffer.size() == max_block_events) [[unlikely]] {
      write_events(type);
    }
  }
  void add(TypeId type, const Event& event, std::initializer_list<uint64_t> values = {});

  // The same for a run of events of a type with one column. `fill` takes an EventBuffer::Room, and returns
  // how many it put there. It must not add other events meanwhile.
  template <class Fill>
  size_t add_in_place(TypeId type, TrackId track, const Fill& fill) {
    EventBuffer& buffer = types_[number(type)].buffer;
    const size_t count = fill(buffer.room());
    buffer.commit(track, count);
    segment_events_ += count;
    if (buffer.size() == max_block_events || buffer.is_filling_fast()) write_events(type);
    return count;
  }

  // Replaces what is open on a track, for the next checkpoint.
  void set_open(TrackId track, std::vector<Open> spans);

  // Hands on all that was added.
  void flush();
  // The same, and what is open at `now`.
  void checkpoint(Nanos now);

  bool segment_is_full() const;
  void end_segment();
  void finish();

  // Of those that have not ended.
  size_t count_tracks(std::string_view kind) const;
  uint64_t size() const { return offset_; }
  // How many events of each source have been written.
  const std::map<std::string, uint64_t>& event_counts() const { return event_counts_; }

 private:
  struct TypeState {
    Type type;
    EventBuffer buffer;
    uint32_t defined_in = 0;
  };
  struct TrackState {
    Track track;
    uint32_t defined_in = 0;
  };

  uint64_t emit(BlockHeader header, std::string_view payload);
  Interval in_file(Interval time) const;
  void put_pair(TrackId clock, ClockPair pair);
  void define_living_tracks();
  void begin_segment();
  void close_segment();
  void define(TypeId id);
  void define(TrackId id);
  void write_definitions();
  void write_events(TypeId id);
  void write_checkpoint();
  Interval on_trace_clock(const TrackSummary& summary) const;

  Sink sink_;
  Attributes run_;
  WriterLimits limits_;
  IndexWriter index_;
  uint64_t offset_ = 0;
  Nanos zero_ = 0;
  std::map<std::string, uint64_t> event_counts_;

  std::vector<TypeState> types_;
  std::unordered_map<std::string, TypeId> type_ids_;
  std::unordered_map<TrackId, TrackState> tracks_;
  uint32_t last_track_ = 0;
  std::set<TrackId> edited_;
  std::vector<TrackId> retired_;
  std::map<TrackId, ClockMap> clocks_;

  std::map<TrackId, std::vector<Open>> open_;
  std::set<TrackId> open_changed_;
  std::optional<Nanos> now_;

  uint32_t segment_ = 0;
  uint32_t segments_of_earlier_files_ = 0;
  Names names_;
  std::string definitions_;
  SegmentSummary summary_;
  std::map<std::pair<TrackId, TypeId>, TrackSummary> track_summaries_;
  Interval segment_time_;
  size_t segment_events_ = 0;
  // What a segment must repeat at its start does not count towards filling it.
  uint64_t opening_bytes_ = 0;
  std::string payload_;
};

}  // namespace timeloom::trace
