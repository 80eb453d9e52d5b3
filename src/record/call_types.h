#pragma once

#include "trace/model.h"
#include "wire/records.h"

namespace timeloom::record {

// The source, roles and columns of the calls that probes write with this type.
trace::Type describe(wire::CallType type);

}  // namespace timeloom::record
