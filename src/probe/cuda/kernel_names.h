// Kernel names are long and repeat, so each is sent once, for a slot that its kernels then refer to. Slots
// are reused, which keeps memory flat however many names a program makes.
#pragma once

#include "probe/cuda/tracer.h"

namespace timeloom::cuda {

inline constexpr uint32_t no_slot = UINT32_MAX;

// no_slot if the name had to be sent and was dropped. `name` may be null.
uint32_t slot_of_kernel(probe::GpuWriter& writer, const char* name);

}  // namespace timeloom::cuda
