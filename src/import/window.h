// The part of a source that a parser is at. Memory follows the longest record, not the file.
#pragma once

#include <functional>

#include "import/builder.h"
#include "import/source.h"

namespace timeloom::import {

// An event of JSON, a line of text or a packet of protobuf.
inline constexpr size_t max_record_size = size_t{64} << 20;

class Window {
 public:
  Window(const Input& input, Source::As as, Builder& builder)
      : name_(input.name), source_(input, as), builder_(builder) {}

  // Valid until extend().
  std::string_view bytes() const { return {buffer_.data() + start_, end_ - start_}; }
  void advance(size_t size) { start_ += size; }
  // In the content, after any unpacking.
  uint64_t offset() const { return passed_ + start_; }

  // Makes bytes() longer. False at the end. Throws Error if they are longer than a record may be.
  bool extend();

  // For a parser that goes on using what it has passed: before extend() would overwrite the buffer, this may
  // swap it for another. The old one must stay as it is until the next call.
  std::function<void(std::vector<char>&)> on_reuse;

  // The next line without its end, which may be LF, CRLF or CR. Valid until the next call.
  std::optional<std::string_view> line();

 private:
  std::string name_;
  Source source_;
  Builder& builder_;
  std::vector<char> buffer_;
  size_t start_ = 0;
  size_t end_ = 0;
  uint64_t passed_ = 0;
  bool has_ended_ = false;
};

// For a source that has been read to its end.
void report_damage(const Source& source, const std::string& name, Builder& builder);

}  // namespace timeloom::import
