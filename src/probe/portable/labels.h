// The CPU's side of debug labels. They nest by command buffer, queue or context and not by thread, so they
// are start/end ranges, in the domain of their API.
#pragma once

#include "probe/portable/output.h"

namespace timeloom::portable {

struct Label {
  Api api;
  record::Mark::Kind kind;
  std::string_view name;
  uint32_t color = 0;  // ARGB, or 0
};

class Labels {
 public:
  // False for an end with no begin.
  TIMELOOM_SHARED bool add(const Label& label);
  TIMELOOM_SHARED void end_all();

 private:
  List<uint64_t> open_;
  // Those beyond the limit, which a program that never ends its labels reaches.
  size_t unrecorded_ = 0;
};

}  // namespace timeloom::portable
