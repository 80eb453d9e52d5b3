// A thread that has CUPTI hand over its records: every so often, when the recorder asks, and at the end.
#pragma once

namespace timeloom::cuda {

void start_flusher();
void flush_soon();

// Hands over the buffers that hold only finished records. CUPTI allows this from the callback of an API call,
// and from no other. The caller must not hold the ring.
void flush_now();

}  // namespace timeloom::cuda
