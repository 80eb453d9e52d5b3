// The `where` command's output.
#pragma once

#include "report/stats.h"

namespace timeloom::report {

// For a person, threads that are in the same place are told of together, with up to `depth` frames. Other
// formats get a row for each fact.
void print_where(trace::Run& run, const StatsOptions& options, size_t depth);

}  // namespace timeloom::report
