#pragma once

#include "trace/diagnostic.h"
#include "wire/shared.h"

namespace timeloom::record {

// The name, cause and fix of each thing that a probe or the recorder can fail to record.
trace::Diagnostic describe(wire::Loss loss);
trace::Diagnostic ring_stall();  // counts microseconds
trace::Diagnostic ring_overwritten();
trace::Diagnostic memory_not_mapped();
trace::Diagnostic end_without_start();

}  // namespace timeloom::record
