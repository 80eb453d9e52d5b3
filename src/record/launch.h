// Starts the target with the probes in its environment.
#pragma once

#include "record/options.h"
#include "record/signals.h"
#include "wire/session.h"

namespace timeloom::record {

// What the program would get with no probes.
std::vector<std::string> plain_environment(const Options& options);

// Throws Error if the core probe is missing. Other sources that cannot start are left to the caller.
std::vector<std::string> target_environment(const Options& options, const wire::Settings& settings);

// Returns once the program runs. Throws Error if it could not start.
pid_t launch(const std::string& program, const Options& options, const std::vector<std::string>& environment,
             const Signals& signals);

}  // namespace timeloom::record
