// The framing of a .tloom file: a signature, then blocks that delimit and check themselves.
// A reader that meets damage finds the next block by its magic number and the checksum of its header.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/file.h"
#include "trace/model.h"

namespace timeloom::trace {

inline constexpr std::string_view file_magic = "\x89TLOOM\r\n";
inline constexpr uint32_t format_version = 1;
// The magic, the version, and the version again with its bits inverted.
inline constexpr size_t signature_size = 16;
std::string file_signature();

inline constexpr size_t max_payload = size_t{256} << 20;
inline constexpr size_t max_block_events = 65536;

enum class BlockKind : uint16_t { definitions = 1, names, events, checkpoint, summary, index, end };

struct BlockHeader {
  static constexpr uint32_t magic_number = 0x4b4c54b7;
  static constexpr uint16_t compressed = 1;

  uint32_t magic = magic_number;
  BlockKind kind{};
  uint16_t flags = 0;
  uint32_t segment = 0;
  uint32_t size = 0;
  uint32_t type = 0;
  uint32_t count = 0;
  Interval time = Interval::nothing();
  uint32_t payload_checksum = 0;
  uint32_t header_checksum = 0;
};
static_assert(sizeof(BlockHeader) == 48);

// Completes the header and returns the block's bytes. Event blocks are compressed column by column, and
// others here, where that makes them smaller.
enum class Effort : uint8_t { least, usual, most };
std::string make_block(BlockHeader header, std::string_view payload, Effort effort = Effort::usual);

// Sets its size and its checksums.
void seal_header(BlockHeader& header, std::string_view stored);

struct Block {
  uint64_t offset = 0;
  BlockHeader header;

  uint64_t end() const { return offset + sizeof header + header.size; }
};

// Reads blocks from the first `size` bytes of a file, which may be growing.
class BlockReader {
 public:
  BlockReader(const Fd& fd, uint64_t size) : fd_(fd), size_(size) {}

  // The block whose intact header is at `offset`. Its payload may still be cut or damaged.
  std::optional<Block> at(uint64_t offset);

  // The first such block that starts in [from, before).
  std::optional<Block> search(uint64_t from, uint64_t before);

  // Valid until the next call. Throws Error if the payload is cut or damaged.
  std::string_view payload(const Block& block);

 private:
  std::string_view bytes(uint64_t offset, size_t size);

  const Fd& fd_;
  uint64_t size_;
  uint64_t window_offset_ = 0;
  std::string window_;
  std::string expanded_;
};

}  // namespace timeloom::trace
