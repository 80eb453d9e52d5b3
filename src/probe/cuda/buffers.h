// The buffers that CUPTI writes its records into.
#pragma once

#include "probe/cuda/tracer.h"

namespace timeloom::cuda {

// CUPTI calls the first on the program's threads, and the second on any.
void lend_buffer(uint8_t** buffer, size_t* size, size_t* max_records);
void take_buffer_back(CUcontext context, uint32_t stream, uint8_t* buffer, size_t size, size_t used);

// When the oldest buffer that CUPTI still has was lent, on CLOCK_MONOTONIC. UINT64_MAX if it has none.
uint64_t oldest_loan();

}  // namespace timeloom::cuda
