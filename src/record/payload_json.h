#pragma once

#include <string>
#include <string_view>

#include "record/process_memory.h"

namespace timeloom::record {

// The fields of an NVTX payload, as the probe flattened them, as a JSON object.
std::string payload_json(std::string_view fields, const ProcessMemory& memory);

}  // namespace timeloom::record
