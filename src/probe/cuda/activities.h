// Turns CUPTI's records into ours. They point to names in the process, so this cannot be left to the
// recorder.
#pragma once

#include "probe/cuda/tracer.h"

namespace timeloom::cuda {

void prepare_activities();
void read_activities(uint8_t* buffer, size_t used);

}  // namespace timeloom::cuda
