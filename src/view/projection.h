// Projects ranges onto the queues of GPUs: from the first to the last work that each launched there.
#pragma once

#include "trace/run.h"

namespace timeloom::view {

// The join sorts about 150 bytes for each of these in the temporary folder.
inline constexpr uint64_t most_projected_events = 30'000'000;

// The ranges, launches and pieces of work that it would join, or 0 if there is nothing to project.
uint64_t events_to_project(const trace::Run& run);

// A scratch .tloom for Store::add_derived(). A range also gets what other threads launched while its own
// waited for them.
Fd project_ranges(trace::Run& run);

}  // namespace timeloom::view
