// The stack of a thread that does not run. No sample would show it, and a call's comes only when that
// returns.
#pragma once

#include "trace/model.h"

namespace timeloom::trace {

inline Type waiting_stack_type() {
  return {"timeloom", "waiting stack", Shape::instant, {}, {{"stack", ColumnKind::stack}}};
}

}  // namespace timeloom::trace
