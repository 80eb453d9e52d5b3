// Segment summaries, and the tree of index blocks that leads to them from the end of a finished file.
// Both only save time: a walk over the blocks finds all that they hold.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "trace/block.h"
#include "trace/event_buffer.h"

namespace timeloom::trace {

struct SegmentSummary {
  uint64_t offset = 0;                // of the segment's first block
  std::vector<uint64_t> definitions;  // the offsets of its definitions blocks
  std::vector<TrackSummary> tracks;
};

std::string encode_summary(const SegmentSummary& summary);
SegmentSummary read_summary(std::string_view payload);

// Points to a summary block, or to an index block of the level below.
struct IndexEntry {
  uint64_t offset = 0;
  Interval time = Interval::nothing();
};

// Builds the tree as the file grows, holding one unfinished node for each level.
class IndexWriter {
 public:
  // Appends a block to the file and returns its offset.
  using Emit = std::function<uint64_t(const BlockHeader&, std::string_view payload)>;

  IndexWriter(Emit emit, size_t fan_out) : emit_(std::move(emit)), fan_out_(fan_out) {}

  void add(IndexEntry summary) { add(0, summary); }

  // Writes the unfinished nodes and the end block.
  void finish();
  void clear() { levels_.clear(); }

 private:
  void add(size_t level, IndexEntry entry);
  IndexEntry write_node(size_t level);

  Emit emit_;
  size_t fan_out_;
  std::vector<std::vector<IndexEntry>> levels_;
};

// The end block, if the file closes with one.
std::optional<Block> find_end(BlockReader& blocks, uint64_t file_size);

// Visits the summary blocks of the segments that overlap `window`, in file order, and reads no more of the
// index than leads to them. Throws Error if the index is damaged.
void visit_summaries(BlockReader& blocks, const Block& end, Interval window,
                     const std::function<void(const Block&)>& visit);

}  // namespace timeloom::trace
