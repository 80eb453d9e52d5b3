// What `status` says of GPUs, and the checks of `profile` that need the same answers.
#pragma once

#include <string>
#include <vector>

#include "record/options.h"
#include "record/status.h"

namespace timeloom::record {

// The driver, its GPUs, and whether tracing, metrics and counters will work.
std::vector<Finding> check_cuda();

// For `status --counters`: of this chip, or of those that are here.
std::string describe_gpu_counters(const std::string& chip);

// Completes the names of --gpu-counters, where the GPU can be asked. Throws Error for one that it lacks.
void resolve_gpu_counters(Options& options);

}  // namespace timeloom::record
