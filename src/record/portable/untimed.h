#pragma once

#include "trace/diagnostic.h"
#include "wire/portable.h"

namespace timeloom::record {

trace::Diagnostic describe(wire::portable::Api api, wire::portable::Reason reason);
trace::Diagnostic uncalibrated_clock(wire::portable::Api api);

}  // namespace timeloom::record
