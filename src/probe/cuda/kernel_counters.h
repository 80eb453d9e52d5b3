// Reads named counters around each kernel, for --gpu-counters.
//
// CUPTI runs the kernel alone, and again for each further pass that the counters need. Its time then means
// nothing, so kernels are traced in this mode only if counting fails.
#pragma once

#include "probe/cuda/tracer.h"

namespace timeloom::cuda {

// All of these do nothing unless counters were asked for.
void read_counter_names();
void prepare_counting(CUcontext context);
void finish_counting(CUcontext context);

// Around a launch call of the driver.
void begin_counting(const CUpti_CallbackData& launch);
void end_counting(const CUpti_CallbackData& launch);

// After a call that begins or ends the capture of a graph, which counting would break.
void note_stream_capture(bool begins, const CUpti_CallbackData& call);

}  // namespace timeloom::cuda
