// Finds how deep each span lies where the trace does not say. That takes a sort, since a span may be in
// another block than the one around it.
#pragma once

#include "view/store.h"

namespace timeloom::view {

// For the segments from `first_segment` on. It takes its own turns.
void find_levels(Store& store, size_t first_segment, const Check& check);

}  // namespace timeloom::view
