// What CUPTI tells us at once, on the program's own threads: calls that may block, capture ranges, new
// contexts and graph nodes, and its own failure.
#pragma once

#include "probe/cuda/tracer.h"

namespace timeloom::cuda {

void enable_callbacks();
void on_callback(void* unused, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data);

}  // namespace timeloom::cuda
