// Turns the options into what the probes are told.
#pragma once

#include "record/listener.h"
#include "record/recording.h"

namespace timeloom::record {

// All but the parts of the CPU side and of experiments.
wire::Settings probe_settings(const Recording& recording, const Listener& listener);

}  // namespace timeloom::record
