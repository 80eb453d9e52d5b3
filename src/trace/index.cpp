#include "trace/index.h"

#include "base/bytes.h"

namespace timeloom::trace {
namespace {

constexpr int max_levels = 32;

void put_interval(std::string& out, Interval time) {
  put_varint(out, zigzag(time.start));
  put_varint(out, zigzag(time.end));
}

Interval read_interval(ByteReader& in) {
  const Nanos start = unzigzag(in.varint());
  return {start, unzigzag(in.varint())};
}

// Children lie before their parent and after the nodes visited so far, so no damage can make a loop.
void visit_node(BlockReader& blocks, uint64_t offset, uint64_t& floor, int depth, Interval window,
                const std::function<void(const Block&)>& visit) {
  const std::optional<Block> block = blocks.at(offset);
  if (!block || offset < floor || depth > max_levels) throw Error("the index is damaged");
  if (block->header.kind == BlockKind::summary) {
    visit(*block);
  } else if (block->header.kind == BlockKind::index) {
    const std::string payload(blocks.payload(*block));
    for (ByteReader in(payload); !in.done();) {
      const uint64_t child = in.varint_up_to(offset - 1);
      const Interval time = read_interval(in);
      if (time.empty() || time.overlaps(window)) visit_node(blocks, child, floor, depth + 1, window, visit);
    }
  } else {
    throw Error("the index is damaged");
  }
  floor = block->end();
}

}  // namespace

std::string encode_summary(const SegmentSummary& summary) {
  std::string payload;
  put_varint(payload, summary.offset);
  put_varint(payload, summary.definitions.size());
  for (const uint64_t offset : summary.definitions) put_varint(payload, offset - summary.offset);
  put_varint(payload, summary.tracks.size());
  for (const TrackSummary& track : summary.tracks) {
    put_varint(payload, number(track.track));
    put_varint(payload, number(track.type));
    put_interval(payload, track.time);
    put_varint(payload, track.count);
    put_varint(payload, static_cast<uint64_t>(track.busy));
    put_varint(payload, static_cast<uint64_t>(track.longest));
  }
  return payload;
}

SegmentSummary read_summary(std::string_view payload) {
  ByteReader in(payload);
  SegmentSummary summary;
  summary.offset = in.varint();
  for (size_t left = in.count(); left > 0; --left) {
    summary.definitions.push_back(summary.offset + in.varint());
  }
  for (size_t left = in.count(); left > 0; --left) {
    TrackSummary& track = summary.tracks.emplace_back();
    track.track = TrackId{in.varint32()};
    track.type = TypeId{in.varint32()};
    track.time = read_interval(in);
    track.count = in.varint();
    track.busy = static_cast<Nanos>(in.varint());
    track.longest = static_cast<Nanos>(in.varint());
  }
  return summary;
}

void IndexWriter::add(size_t level, IndexEntry entry) {
  if (level == levels_.size()) levels_.emplace_back();
  levels_[level].push_back(entry);
  if (levels_[level].size() == fan_out_) add(level + 1, write_node(level));
}

IndexEntry IndexWriter::write_node(size_t level) {
  BlockHeader header{.kind = BlockKind::index};
  std::string payload;
  for (const IndexEntry& entry : levels_[level]) {
    put_varint(payload, entry.offset);
    put_interval(payload, entry.time);
    header.time.include(entry.time);
  }
  levels_[level].clear();
  return {emit_(header, payload), header.time};
}

void IndexWriter::finish() {
  for (size_t level = 0; level + 1 < levels_.size(); ++level) {
    if (!levels_[level].empty()) add(level + 1, write_node(level));
  }
  const IndexEntry root = write_node(levels_.size() - 1);
  emit_({.kind = BlockKind::end, .time = root.time}, bytes_of(root.offset));
}

std::optional<Block> find_end(BlockReader& blocks, uint64_t file_size) {
  constexpr uint64_t size = sizeof(BlockHeader) + sizeof(uint64_t);
  if (file_size < size) return std::nullopt;
  const std::optional<Block> block = blocks.at(file_size - size);
  return block && block->header.kind == BlockKind::end ? block : std::nullopt;
}

void visit_summaries(BlockReader& blocks, const Block& end, Interval window,
                     const std::function<void(const Block&)>& visit) {
  uint64_t floor = signature_size;
  visit_node(blocks, ByteReader(blocks.payload(end)).fixed<uint64_t>(), floor, 0, window, visit);
}

}  // namespace timeloom::trace
