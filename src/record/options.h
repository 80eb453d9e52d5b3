#pragma once

#include <algorithm>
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

struct GpuOptions {
  enum class Events { where_harmless, always, never };

  bool graph_nodes = false;
  bool memory = false;
  bool host_faults = false;
  bool device_faults = false;
  bool all_calls = false;
  Events events = Events::where_harmless;
  trace::Nanos flush_interval = 100'000'000;

  bool samples_counters = false;
  std::vector<int64_t> sampled_devices;  // empty for all
  uint64_t sampling_frequency = 1000;
  // For each kernel.
  std::vector<std::string> counters;
};

struct Options {
  std::vector<std::string> command;
  std::vector<std::string> sources;
  // A source that the user named is expected to give events. One of the default set is not.
  bool sources_were_named = false;
  // Those of `sources` that are there only because another is.
  std::vector<std::string> implied_sources;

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

  double metrics_frequency = 10;
  GpuOptions gpu;

  bool traces(std::string_view source) const { return std::ranges::count(sources, source) > 0; }
  bool implies(std::string_view source) const { return std::ranges::count(implied_sources, source) > 0; }
  bool names(std::string_view source) const {
    return sources_were_named && traces(source) && !implies(source);
  }
};

}  // namespace timeloom::record
