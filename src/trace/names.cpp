#include "trace/names.h"

#include "base/bytes.h"

namespace timeloom::trace {
namespace {

constexpr size_t block_bytes = size_t{4} << 20;
constexpr uint64_t max_ids = uint64_t{1} << 24;

}  // namespace

StackId Names::intern(const Frame& frame) {
  const auto slot_of = [this](const Frame& wanted) -> StackId& {
    uint64_t hash = wanted.address;
    for (const uint32_t part : {number(wanted.caller), number(wanted.function), number(wanted.module),
                                number(wanted.file), wanted.line, wanted.flags}) {
      hash = (std::rotl(hash, 26) ^ part) * 0x9e3779b97f4a7c15;
    }
    for (size_t at = hash >> 32;; ++at) {
      StackId& slot = stack_slots_[at & (stack_slots_.size() - 1)];
      if (slot == StackId::none || frames_[number(slot)] == wanted) return slot;
    }
  };
  if (frames_.size() * 2 > stack_slots_.size()) {
    stack_slots_.assign(stack_slots_.size() * 2, StackId::none);
    for (uint32_t id = 1; id < frames_.size(); ++id) slot_of(frames_[id]) = StackId{id};
  }
  StackId& slot = slot_of(frame);
  if (slot == StackId::none) {
    slot = StackId{static_cast<uint32_t>(frames_.size())};
    frames_.push_back(frame);
  }
  return slot;
}

std::string Names::take_unwritten() {
  const uint32_t first_string = strings_written_;
  const uint32_t first_frame = frames_written_;
  std::string strings;
  while (strings_written_ < strings_.size() && strings.size() < block_bytes) {
    put_string(strings, strings_[strings_written_++]);
  }
  std::string frames;
  // Frames refer to strings, so they wait until those are all out.
  while (strings_written_ == strings_.size() && frames_written_ < frames_.size() &&
         frames.size() < block_bytes) {
    const Frame& frame = frames_[frames_written_];
    put_varint(frames, frame.caller == StackId::none ? 0 : frames_written_ - number(frame.caller));
    for (const StringId id : {frame.function, frame.module, frame.file}) put_varint(frames, number(id));
    put_varint(frames, frame.line);
    put_varint(frames, frame.address);
    put_varint(frames, frame.flags);
    ++frames_written_;
  }
  std::string payload;
  if (strings.empty() && frames.empty()) return payload;
  put_varint(payload, first_string);
  put_string(payload, strings);
  put_varint(payload, first_frame);
  put_string(payload, frames);
  return payload;
}

void SegmentNames::read(std::string_view payload) {
  ByteReader in(payload);
  const uint64_t first_string = in.varint_up_to(max_ids);
  if (first_string < strings_.size()) throw Error("a string is defined twice");
  if (first_string > strings_.size()) strings_.resize(first_string, run_.intern(lost));
  for (ByteReader strings(in.string()); !strings.done();) {
    if (strings_.size() == max_ids) throw Error("a segment has too many strings");
    strings_.push_back(run_.intern(strings.string()));
  }

  const uint64_t first_frame = in.varint_up_to(max_ids);
  if (first_frame < stacks_.size()) throw Error("a stack is defined twice");
  stacks_.resize(first_frame, StackId::none);
  for (ByteReader frames(in.string()); !frames.done();) {
    Frame frame;
    frame.caller = stack(stacks_.size() - frames.varint_up_to(stacks_.size()));
    frame.function = string(frames.varint());
    frame.module = string(frames.varint());
    frame.file = string(frames.varint());
    frame.line = frames.varint32();
    frame.address = frames.varint();
    frame.flags = frames.varint32();
    stacks_.push_back(run_.intern(frame));
  }
}

}  // namespace timeloom::trace
