#pragma once

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "trace/model.h"

namespace timeloom::record {

struct CaptureOptions {
  enum class Trigger { none, nvtx, cuda_profiler_api };

  trace::Nanos delay = 0;
  std::optional<trace::Nanos> duration;
  Trigger trigger = Trigger::none;
  std::string range;
  std::string domain;  // "" is the default one, and "*" any
  // Whether the end of the range closes the window, and how many windows there may be (0 is any number).
  bool closes = true;
  uint64_t max_windows = 1;
  // Whether the program is ended after the last window.
  bool shuts_down = true;
};

struct Options {
  std::vector<std::string> command;
  std::vector<std::string> sources;
  // A source that the user named is expected to give events. One of the default set is not.
  bool sources_were_named = false;

  std::string output;
  bool overwrite = false;

  std::vector<std::pair<std::string, std::string>> variables;
  bool inherit_environment = true;
  bool show_output = true;

  CaptureOptions capture;
  int kill_signal = SIGTERM;  // 0 leaves the program running
  bool wait_for_all = true;

  // The default domain is "".
  std::vector<std::string> domains;
  bool domains_are_excluded = true;

  trace::Nanos osrt_threshold = 1000;
  bool drop_when_full = false;
  size_t ring_bytes = size_t{2} << 20;
  bool allow_cycle_counter = true;
};

}  // namespace timeloom::record
