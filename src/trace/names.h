// Strings and stacks, and the names blocks that hold them. In a file, ids count up within one segment.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/string_table.h"
#include "trace/model.h"

namespace timeloom::trace {

// Longer strings are cut when they are written.
inline constexpr size_t max_string_size = size_t{1} << 20;

class Names {
 public:
  StringId intern(std::string_view text) {
    return StringId{strings_.intern(text.substr(0, max_string_size))};
  }
  StackId intern(const Frame& frame);

  std::string_view operator[](StringId id) const { return strings_[number(id)]; }
  const Frame& operator[](StackId id) const { return frames_[number(id)]; }

  size_t string_count() const { return strings_.size(); }
  size_t frame_count() const { return frames_.size(); }
  size_t bytes() const { return strings_.bytes() + 16 * strings_.size() + sizeof(Frame) * frames_.size(); }

  // The payload of a block with the next names that no earlier call returned. Empty when there are none.
  std::string take_unwritten();

 private:
  StringTable strings_;
  std::vector<Frame> frames_ = std::vector<Frame>(1);
  // Open addressing, into frames_.
  std::vector<StackId> stack_slots_ = std::vector<StackId>(16);
  uint32_t strings_written_ = 1;
  uint32_t frames_written_ = 1;
};

// Maps the ids of one segment to those of a run.
class SegmentNames {
 public:
  // What stands for a string whose block was damaged.
  static constexpr std::string_view lost = "(name lost)";

  explicit SegmentNames(Names& run) : run_(run) {}

  void read(std::string_view payload);

  StringId string(uint64_t id) { return id < strings_.size() ? strings_[id] : run_.intern(lost); }
  StackId stack(uint64_t id) const { return id < stacks_.size() ? stacks_[id] : StackId::none; }

 private:
  Names& run_;
  std::vector<StringId> strings_ = {StringId::empty};
  std::vector<StackId> stacks_ = {StackId::none};
};

}  // namespace timeloom::trace
