// The cause and the fix of each thing that can go wrong with CUDA, for `profile` and for `status`.
#pragma once

#include "trace/diagnostic.h"
#include "wire/gpu.h"

namespace timeloom::record {

trace::Diagnostic describe(wire::gpu::Problem problem, uint32_t code, std::string_view detail);

// Why a program may have given no CUDA events.
std::string why_cuda_is_silent();

// What the driver says of who may read counters, as a phrase.
std::string counter_permission_setting();

}  // namespace timeloom::record
