// An event of Chrome's trace model, which its JSON and Perfetto's protobuf share.
#pragma once

#include <span>

#include "base/json.h"
#include "import/tracks.h"

namespace timeloom::import {

struct Slice {
  enum Form : uint8_t { nested, async, instant };

  Form form = nested;
  ThreadKey place;
  std::string_view category;
  std::string_view name;
  trace::Nanos start = 0;
  trace::Nanos end = 0;
  uint8_t flags = 0;
  std::span<const JsonMember> arguments;
};

}  // namespace timeloom::import
