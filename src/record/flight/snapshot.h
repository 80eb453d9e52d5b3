// Makes a finished recording of the recent past.
#pragma once

#include "record/output_path.h"
#include "trace/diagnostic.h"

namespace timeloom::record {

// Copies what lies in `window` from a flight recorder's file, which may be growing, and counts the times from
// its start. `standing` are the diagnostics that still hold. Returns the number of events. Throws Error.
uint64_t write_snapshot(const NewOutput& from, trace::Interval window,
                        const std::vector<trace::Diagnostic>& standing, const NewOutput& to);

}  // namespace timeloom::record
