// Starts the target with the probes in its environment.
#pragma once

#include <functional>

#include "record/options.h"
#include "record/signals.h"
#include "wire/session.h"

namespace timeloom::record {

// What the program would get with no probes.
std::vector<std::string> plain_environment(const Options& options);

// Throws Error if the core probe is missing. Other sources that cannot start are left to the caller.
std::vector<std::string> target_environment(const Options& options, const wire::Settings& settings,
                                            bool is_quiet = false);

// Returns once the program runs. Throws Error if it could not start.
// `prepare` gets the new process before its exec, and says which of the environments it is to have.
pid_t launch(const std::string& program, const Options& options,
             const std::vector<std::vector<std::string>>& environments, const Signals& signals,
             const std::function<uint8_t(pid_t)>& prepare = {});

}  // namespace timeloom::record
