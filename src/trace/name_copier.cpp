#include "trace/name_copier.h"

namespace timeloom::trace {

void NameCopier::follow_segment() {
  if (std::exchange(segment_, to_.segment()) == to_.segment()) return;
  strings_.clear();
  stacks_ = {{StackId::none, StackId::none}};
}

StringId NameCopier::operator()(StringId id) {
  if (id == StringId::empty) return id;
  follow_segment();
  StringId& copied = strings_[id];
  return copied != StringId::empty ? copied : copied = to_.intern(from_[id]);
}

StackId NameCopier::operator()(StackId id) {
  follow_segment();
  std::vector<StackId> missing;
  for (StackId at = id; !stacks_.contains(at); at = from_[at].caller) missing.push_back(at);
  for (size_t i = missing.size(); i-- > 0;) {
    Frame frame = from_[missing[i]];
    frame.caller = stacks_[frame.caller];
    for (StringId* name : {&frame.function, &frame.module, &frame.file}) *name = (*this)(*name);
    stacks_[missing[i]] = to_.intern(frame);
  }
  return stacks_[id];
}

}  // namespace timeloom::trace
