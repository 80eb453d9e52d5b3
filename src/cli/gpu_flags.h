#pragma once

#include "cli/command_line.h"
#include "record/options.h"

namespace timeloom::cli {

// The flags of `profile` for CUDA, device metrics and counters.
void add_gpu_flags(std::vector<Flag>& flags, record::Options& options);

}  // namespace timeloom::cli
