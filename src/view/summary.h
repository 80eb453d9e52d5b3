// What the page knows of a run besides its events.
#pragma once

#include "view/json_out.h"
#include "view/timeline.h"

namespace timeloom::view {

// Members of an object: the run's name, its span of time and its tree of rows. It needs a turn.
void write_model(Timeline& timeline, const trace::Run& run, JsonOut& out);

// An object with its files, machines, devices, processes, warnings and reports. It takes a turn.
void write_summary(Timeline& timeline, trace::Run& run, JsonOut& out);

}  // namespace timeloom::view
