#include "trace/block.h"

#include <xxhash.h>

#include <algorithm>
#include <cstddef>

#include "base/bytes.h"
#include "trace/compress.h"

namespace timeloom::trace {
namespace {

constexpr size_t read_ahead = 8 << 10;

uint32_t checksum(std::string_view bytes) {
  return static_cast<uint32_t>(XXH3_64bits(bytes.data(), bytes.size()));
}

uint32_t checksum_of(const BlockHeader& header) {
  return checksum(bytes_of(header).substr(0, offsetof(BlockHeader, header_checksum)));
}

}  // namespace

std::string file_signature() {
  return std::string(file_magic).append(bytes_of(format_version)).append(bytes_of(~format_version));
}

void seal_header(BlockHeader& header, std::string_view stored) {
  header.size = static_cast<uint32_t>(stored.size());
  header.payload_checksum = checksum(stored);
  header.header_checksum = checksum_of(header);
}

std::string make_block(BlockHeader header, std::string_view payload, Effort effort) {
  if (payload.size() > max_payload) throw Error("a block of the trace would be over its limit of 256 MiB");
  std::string packed;
  if (header.kind != BlockKind::events && payload.size() > 64) {
    // New stacks are most of a file of samples. A flood of names must not slow the recorder down.
    const size_t most_worked_on = effort == Effort::most ? 1 << 20 : effort == Effort::usual ? 128 << 10 : 0;
    const bool is_worth_effort = header.kind == BlockKind::names && payload.size() < most_worked_on;
    compress(payload, packed, 0, !is_worth_effort ? 1 : effort == Effort::most ? 19 : 13);
    if (packed.size() < payload.size()) {
      payload = packed;
      header.flags |= BlockHeader::compressed;
    }
  }
  seal_header(header, payload);
  std::string block;
  block.reserve(sizeof header + payload.size());
  block.append(bytes_of(header)).append(payload);
  return block;
}

std::string_view BlockReader::bytes(uint64_t offset, size_t size) {
  if (offset >= size_) return {};
  size = std::min<uint64_t>(size, size_ - offset);
  if (offset < window_offset_ || offset + size > window_offset_ + window_.size()) {
    window_.resize(std::min<uint64_t>(std::max(size, read_ahead), size_ - offset));
    window_.resize(read_at(fd_, offset, window_.data(), window_.size()));
    window_offset_ = offset;
  }
  return std::string_view(window_).substr(offset - window_offset_, size);
}

std::optional<Block> BlockReader::at(uint64_t offset) {
  const std::string_view raw = bytes(offset, sizeof(BlockHeader));
  if (raw.size() != sizeof(BlockHeader)) return std::nullopt;
  auto header = load<BlockHeader>(raw.data());
  if (header.magic != BlockHeader::magic_number || header.header_checksum != checksum_of(header) ||
      header.size > max_payload) {
    return std::nullopt;
  }
  header.time.start = std::clamp(header.time.start, -time_limit, time_limit);
  header.time.end = std::clamp(header.time.end, -time_limit, time_limit);
  return Block{offset, header};
}

std::optional<Block> BlockReader::search(uint64_t from, uint64_t before) {
  const std::string_view magic = bytes_of(BlockHeader::magic_number);
  while (from < before) {
    if (bytes(from, sizeof(BlockHeader)).size() < sizeof(BlockHeader)) break;
    const std::string_view rest = std::string_view(window_).substr(from - window_offset_);
    const size_t found = rest.find(magic);
    if (found == std::string_view::npos) {
      from += rest.size() - (magic.size() - 1);
      continue;
    }
    from += found;
    if (from >= before) break;
    if (const std::optional<Block> block = at(from++)) return block;
  }
  return std::nullopt;
}

std::string_view BlockReader::payload(const Block& block) {
  const std::string_view raw = bytes(block.offset + sizeof(BlockHeader), block.header.size);
  if (raw.size() != block.header.size || checksum(raw) != block.header.payload_checksum) {
    throw Error("a block's checksum is wrong");
  }
  if ((block.header.flags & BlockHeader::compressed) == 0) return raw;
  decompress(raw, max_payload, expanded_);
  return expanded_;
}

}  // namespace timeloom::trace
