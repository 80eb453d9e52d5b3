// The words and units of ROCm's tools, in whichever format they come.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace timeloom::import::amd {

// "hip" for "HIP_RUNTIME_API_EXT" or "rocm_hip_api", and "roctx" for markers. Null if it is no API.
const char* source_of_domain(std::string_view domain);

// 4 for "Agent 4" or "GPU-4", and 0 if there is no number.
int64_t number_in(std::string_view text);

// ROCm counts a grid in work-items, and the model in blocks.
using Dimensions = std::array<uint64_t, 3>;
Dimensions in_workgroups(Dimensions grid, const Dimensions& workgroup);

}  // namespace timeloom::import::amd
