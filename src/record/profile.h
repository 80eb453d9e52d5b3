#pragma once

#include "record/ending.h"
#include "record/options.h"

namespace timeloom::record {

struct Outcome {
  // Of the last recording. Nothing if there was none, or another command has been told of it.
  std::optional<Ending> ending;
  // The target's, 128 plus its signal, or 0 if it was ended or left on purpose.
  int exit_code = 0;
};

// Runs the command and records it. Throws Error only for what is found before the target starts.
Outcome profile(const Options& options);

// The same for the running processes of the options, which it leaves as they are.
Outcome attach(const Options& options, bool is_quiet = false);

// Call it first. It takes out what needs probes, with a note. Throws Error unless the processes may be
// recorded.
void prepare_attach(Options& options);

}  // namespace timeloom::record
