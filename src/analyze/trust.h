// How far a graph and its replay can be trusted.
#pragma once

#include "analyze/machine.h"

namespace timeloom::analyze {

// Throws Error, with the reason, if the graph has nothing to analyse.
void check_has_events(const graph::Graph& graph);

// A sentence for each thing that makes predictions less sure: the run's warnings, the graph's flaws, and a
// replay that is far from the measured time.
std::vector<std::string> limits_of_replay(const graph::Graph& graph, trace::Nanos replayed);

// Nothing unless threads spent much of the time ready to run, but with no core.
std::optional<std::string> describe_lack_of_cores(Machine& machine, trace::Interval window);

}  // namespace timeloom::analyze
