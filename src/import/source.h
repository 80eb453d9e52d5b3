// The content of a file from its start to its end, whether it is plain, gzip or zstd.
#pragma once

#include <memory>
#include <string>

#include "base/file.h"

namespace timeloom::import {

// A compressed file may grow to this size, plus this many times what has been read of it.
inline constexpr uint64_t free_expansion = uint64_t{256} << 20;
inline constexpr uint64_t max_expansion = 500;

struct Input {
  std::string name;  // for messages
  std::string path;  // where the bytes are: a temporary file if they came from a pipe
};

bool is_compressed(std::string_view start);

class Source {
 public:
  // Text loses its byte order mark, and UTF-16 becomes UTF-8. Throws Error if the file cannot be opened.
  enum class As : uint8_t { bytes, text };
  Source(const Input& input, As as);
  ~Source();

  // Returns how many bytes it put there, which is 0 only at the end. Throws Error over the limit.
  size_t read(char* into, size_t most);
  // Fewer only at the end.
  std::string read(size_t size);

  // After the end: whether the compressed data was cut or damaged.
  bool is_damaged() const { return is_damaged_; }

  class Decoder;

 private:
  size_t read_bytes(char* into, size_t most);
  void transcode_more();

  std::string name_;
  Fd fd_;
  uint64_t size_ = 0;
  uint64_t taken_ = 0;
  uint64_t given_ = 0;
  std::unique_ptr<Decoder> decoder_;
  std::string packed_;
  std::string_view packed_rest_;
  bool is_damaged_ = false;
  // The place of the low byte in a unit of UTF-16.
  std::optional<size_t> low_byte_;
  std::string units_;
  std::string ready_;
};

// Throws Error with the cause and the fix.
Fd open_input(const std::string& path);

// For content that must be read by path, or more than once. SQLite cannot open a file that has no name.
class TemporaryCopy {
 public:
  TemporaryCopy() : fd_(named_scratch_file(path_)) {}
  TemporaryCopy(const TemporaryCopy&) = delete;
  TemporaryCopy& operator=(const TemporaryCopy&) = delete;
  ~TemporaryCopy();

  const std::string& path() const { return path_; }
  const Fd& fd() const { return fd_; }

 private:
  std::string path_;
  Fd fd_;
};

}  // namespace timeloom::import
