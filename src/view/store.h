// A run's blocks as sheets, and the rows that they fill. All of the view reads the trace through this.
//
// Several threads use one store. Each holds a Turn meanwhile, and long work takes a new one for each block,
// so that it never holds up a picture for longer than that.
#pragma once

#include <condition_variable>
#include <list>
#include <mutex>

#include "trace/directory.h"
#include "view/layers.h"
#include "view/sheet.h"

namespace timeloom::view {

struct BlockId {
  uint32_t segment = 0;
  uint32_t block = 0;
  auto operator<=>(const BlockId&) const = default;
};

struct EventId {
  BlockId block;
  uint32_t index = 0;
  auto operator<=>(const EventId&) const = default;
};
// "3.17.250". Parsing throws Error.
std::string text_of(EventId id);
EventId parse_event_id(std::string_view given);

struct Row {
  trace::TrackId track{};
  uint32_t layer = 0;
  // Each counter has a row of its own.
  trace::StringId counter{};
  // One of those that it holds.
  trace::TypeId type{};
  uint32_t levels = 1;
  // These grow as the segments are digested.
  uint64_t count = 0;
  double busy = 0;
  float low = 0;
  float high = 0;
};

struct Paint {
  trace::TypeId type{};
  // ARGB, or 0.
  uint32_t color = 0;
  uint8_t flags = 0;
  auto operator<=>(const Paint&) const = default;
};

using trace::Check;

class Store {
 public:
  // Turns come in the order that they were asked for.
  class Turn {
   public:
    explicit Turn(Store& store);
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;
    ~Turn();

   private:
    Store& store_;
  };

  // Which blocks a scan visits. The visitor may narrow the window.
  struct Scan {
    std::function<bool(trace::TypeId)> wants;
    trace::Interval window;
    bool is_backwards = false;
    Check check;
  };

  // Where an event is drawn.
  struct Spot {
    uint32_t row = UINT32_MAX;
    uint32_t level = 0;
  };

  explicit Store(trace::Run run);

  // These take their own turns. Segments come by their start, or backwards by their end.
  void scan_segments(const Scan& scan, const std::function<void(uint32_t)>& visit);
  void scan_blocks(uint32_t segment, const Scan& scan,
                   const std::function<void(BlockId, trace::Batch&)>& visit);
  void scan(const Scan& scan, const std::function<void(BlockId, trace::Batch&)>& visit);

  // All the others need a turn.
  trace::Run& run() { return run_; }
  trace::Directory& directory() { return directory_; }
  const Layers& layers() const { return layers_; }
  const std::vector<Row>& rows() const { return rows_; }
  const Paint& paint(uint16_t id) const { return paints_[id]; }
  // From the first event to the last, without diagnostics, which an import may put far from all else.
  trace::Interval time() const { return time_; }
  // The same for the work of GPUs.
  trace::Interval work_time() const { return work_time_; }
  // It changes whenever a row is added or grows.
  uint64_t revision() const { return revision_; }

  // These throw Error if there is no such event.
  trace::Batch& batch_of(EventId id);
  std::optional<Spot> spot_of(EventId id);
  // A piece for each row of a segment's summary.
  const Sheet& outline(uint32_t segment) const { return outlines_[segment].sheet; }
  // Empty for a block that is damaged or has no row.
  Sheet decode(BlockId id);
  std::shared_ptr<const Sheet> cached(BlockId id);
  bool is_cached(BlockId id) const { return cache_places_.contains(id); }
  // Adds a segment's pieces to the totals of their rows.
  void count(const Sheet& sheet);

  // Whether a block's spans say how deep they are. Others nest within their block until set_levels().
  bool states_depths(BlockId id, const trace::Type& type) const;
  // For each event. Empty if all are 0.
  void set_levels(BlockId id, std::vector<uint8_t> levels);

  // For a file of ours whose tracks have the attribute `shows`, with the id of the track to draw them on.
  void add_derived(Fd file);
  trace::TrackId shown_on(trace::TrackId track) const { return shown_on_[number(track)]; }
  // Those of the trace's own files come first.
  size_t own_segments() const { return own_segments_; }

 private:
  struct Outline {
    Sheet sheet = Sheet(coarsest);
    // None if the segment has no summary.
    std::optional<std::vector<trace::TypeId>> types;
  };
  struct Cached {
    BlockId id;
    std::shared_ptr<const Sheet> sheet;
    // By index. It is made when it is first needed.
    std::vector<Spot> spots;
  };

  void take_in_files();
  Outline read_outline(size_t segment);
  uint32_t row_of(trace::TrackId track, trace::TypeId type, trace::StringId name);
  uint16_t paint_of(Paint paint);
  void fill_pieces(trace::Batch& batch, LayerKind kind);
  void choose_levels(BlockId id, trace::Batch& batch);
  void add_row(Sheet& sheet, uint32_t row, std::span<const uint32_t> indexes);

  std::mutex mutex_;
  std::condition_variable next_turn_;
  uint64_t turns_asked_ = 0;
  uint64_t turns_over_ = 0;

  trace::Run run_;
  trace::Directory directory_;
  Layers layers_;
  size_t own_segments_;
  std::vector<trace::TrackId> shown_on_;
  std::vector<Outline> outlines_;
  std::vector<Row> rows_;
  std::map<std::tuple<trace::TrackId, uint32_t, trace::StringId>, uint32_t> row_ids_;
  uint64_t revision_ = 0;
  trace::Interval time_ = trace::Interval::nothing();
  trace::Interval work_time_ = trace::Interval::nothing();
  std::vector<Paint> paints_;
  std::map<Paint, uint16_t> paint_ids_;
  std::map<BlockId, std::vector<uint8_t>> levels_;

  // The most recently used first.
  std::list<Cached> cache_;
  std::map<BlockId, std::list<Cached>::iterator> cache_places_;
  size_t cached_pieces_ = 0;

  // For decode(): an item for each event, and the events of each level of one row.
  std::vector<Piece> pieces_;
  std::vector<uint8_t> event_levels_;
  std::array<std::vector<uint32_t>, deepest_level + 1> by_level_;
};

}  // namespace timeloom::view
