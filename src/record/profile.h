#pragma once

#include "record/options.h"

namespace timeloom::record {

struct Outcome {
  std::string path;
  // The target's, 128 plus its signal, or 0 if it was ended or left on purpose.
  int exit_code = 0;
  // False if the file could not be written to the end.
  bool is_whole = true;
};

// Runs the command and records it. Throws Error only for what is found before the target starts.
Outcome profile(const Options& options);

}  // namespace timeloom::record
