// How a recording ended, for whoever is to tell the user.
#pragma once

#include "trace/diagnostic.h"

namespace timeloom::record {

struct Ending {
  std::string path;
  std::vector<trace::Diagnostic> diagnostics;
  // What was written or, if it is not whole, why not.
  std::string verdict;
  bool is_whole = true;

  // As in RecordingOptions.
  bool wants_stats = false;
  bool overwrite = false;
  std::vector<std::string> exports;
};

// On the terminal.
void say(const Ending& ending);

}  // namespace timeloom::record
