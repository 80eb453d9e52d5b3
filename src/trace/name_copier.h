// Gives a writer the strings and stacks of another table of names, as far as its events use them.
#pragma once

#include "trace/writer.h"

namespace timeloom::trace {

// What it returns lasts as long as the writer's own ids.
class NameCopier {
 public:
  NameCopier(const Names& from, Writer& to) : from_(from), to_(to) {}

  StringId operator()(StringId id);
  StackId operator()(StackId id);

 private:
  void follow_segment();

  const Names& from_;
  Writer& to_;
  uint32_t segment_ = 0;
  std::unordered_map<StringId, StringId> strings_;
  std::unordered_map<StackId, StackId> stacks_;
};

}  // namespace timeloom::trace
