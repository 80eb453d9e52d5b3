// The payload of a checkpoint block: the spans that are open at one moment.
// If the file ends without warning, its last checkpoints say what each thread was in.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "trace/model.h"

namespace timeloom::trace {

struct OpenSpan {
  TypeId type{};
  Nanos start = 0;
  StringId name = StringId::empty;
  // The first of the type's columns. The others read as 0.
  std::vector<uint64_t> values;
};

// A track that is listed has exactly these spans open, perhaps none. Other tracks are as they were.
using OpenSpans = std::map<TrackId, std::vector<OpenSpan>>;

std::string encode_checkpoint(const OpenSpans& changes);
void apply_checkpoint(std::string_view payload, OpenSpans& open);

}  // namespace timeloom::trace
