// The functions of the runtime and the driver. CUPTI gives their names, and the names say what each is for,
// so the functions of a newer CUDA need no change here.
#pragma once

#include "probe/core/calls.h"
#include "probe/cuda/tracer.h"

namespace timeloom::cuda {

struct Api {
  enum Trait : uint16_t {
    may_block = 1,
    is_noise = 2,
    starts_profiler = 4,
    stops_profiler = 8,
    destroys_context = 16,
    allocates_managed = 32,
    launches_kernel = 64,
    begins_capture = 128,
    ends_capture = 256,
  };

  probe::CallSite site{};
  uint16_t traits = 0;
  wire::StackOn kind = wire::StackOn::other;

  bool is(uint16_t any_of) const { return (traits & any_of) != 0; }
};

inline constexpr uint32_t max_callback_id = 4096;

void read_api_names();

// Null for an id that CUPTI has no name for.
Api* find_api(bool is_driver, CUpti_CallbackId id);

// After the kinds for calls are enabled. An older CUPTI cannot do it, so readers of records check too.
void silence_noisy_calls();

}  // namespace timeloom::cuda
