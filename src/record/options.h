#pragma once

#include <algorithm>
#include <csignal>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "trace/diagnostic.h"
#include "wire/session.h"

namespace timeloom::instrument {
struct Choice;
}  // namespace timeloom::instrument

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

struct SlowSpan {
  std::string name;
  trace::Nanos least = 0;
};

// A flight recorder holds the last `time` or the last `bytes`.
struct FlightOptions {
  trace::Nanos time = 0;
  uint64_t bytes = 0;
  std::vector<SlowSpan> slow_spans;
  int signal = SIGUSR2;
  // Of those that nobody asked for.
  uint64_t max_saves = 10;

  bool is_on() const { return time != 0 || bytes != 0; }
};

// What may differ between the recordings that are taken from one program.
struct RecordingOptions {
  std::string output;
  // What a relative `output` starts from, if that is not our own folder.
  std::string folder;
  bool overwrite = false;
  CaptureOptions capture;
  FlightOptions flight;
  uint64_t max_bytes = 0;  // 0 is any size

  // These are left to the command that learns of the end.
  bool wants_stats = false;
  std::vector<std::string> exports;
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
  bool times_vulkan = true;
  bool times_opengl = true;

  bool samples_counters = false;
  std::vector<int64_t> sampled_devices;  // empty for all
  uint64_t sampling_frequency = 1000;
  // For each kernel.
  std::vector<std::string> counters;
  // There the probe reads them, and `counters` are read over time if `samples_counters` is set.
  bool counts_on_amd = false;
};

struct NamedCounter {
  std::string name;
  wire::cpu::Counter event;
};

struct CpuOptions {
  enum class Scope { none, process_tree, system_wide };
  enum class Backtrace { frame_pointers, none, tables };

  Scope sample = Scope::process_tree;
  Scope switches = Scope::process_tree;
  double frequency = 1000;
  bool uses_timers = false;
  std::optional<NamedCounter> trigger;
  uint64_t trigger_period = 0;  // 0 keeps to the frequency

  Backtrace backtrace = Backtrace::tables;
  bool python = true;
  bool resolves_symbols = true;
  std::vector<std::string> debug_folders;
  // By wire::StackOn.
  std::array<std::optional<trace::Nanos>, static_cast<size_t>(wire::StackOn::count)> stack_thresholds;
  bool samples_short_waits = false;

  std::vector<NamedCounter> counters;
  // With the reason.
  std::vector<std::pair<std::string, std::string>> unavailable_counters;
  bool range_metrics = false;
  std::string sysfs_root = "/sys";
  bool pytorch_operators = false;
  bool pytorch_modules = false;

  uint64_t period_ns() const { return static_cast<uint64_t>(1e9 / frequency); }
  bool samples_by_perf() const { return sample != Scope::none && !uses_timers; }
  bool wants_pytorch() const { return pytorch_operators || pytorch_modules; }
  bool wants_stacks() const {
    return sample != Scope::none ||
           std::ranges::any_of(stack_thresholds, &std::optional<trace::Nanos>::has_value);
  }
  std::vector<std::string> counter_names() const {
    std::vector<std::string> names(counters.size());
    std::ranges::transform(counters, names.begin(), &NamedCounter::name);
    return names;
  }
};

struct FunctionOptions {
  // Null leaves the functions of all modules that were built or rewritten for it, and no others.
  std::shared_ptr<const instrument::Choice> choice;
  // A function is only counted from when this many calls within a second have had a shorter mean. 0 is never.
  uint32_t throttle_calls = 100'000;
  trace::Nanos throttle_time = 1000;
};

struct CausalOptions;

struct Options : RecordingOptions {
  std::vector<std::string> command;
  // The file to run, where the command's first word does not lead to it.
  std::string program;
  std::vector<std::string> sources;
  // A source that the user named is expected to give events. One of the default set is not.
  bool sources_were_named = false;
  // Those of `sources` that are there only because another is.
  std::vector<std::string> implied_sources;

  // The ranks that are recorded, as --ranks has them. Empty for all.
  std::string ranks;

  // What was decided for the user before the start.
  std::vector<trace::Diagnostic> notes;

  // Running processes, in place of a command.
  std::vector<pid_t> pids;
  std::string session;
  // The probes rest until a recording is asked for.
  bool starts_later = false;

  std::vector<std::pair<std::string, std::string>> variables;
  bool inherit_environment = true;
  bool show_output = true;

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
  bool is_summary = false;
  CpuOptions cpu;
  GpuOptions gpu;
  FunctionOptions functions;
  // Null unless experiments are to be run.
  std::shared_ptr<const CausalOptions> causal;

  bool traces(std::string_view source) const { return std::ranges::count(sources, source) > 0; }
  bool implies(std::string_view source) const { return std::ranges::count(implied_sources, source) > 0; }
  bool names(std::string_view source) const {
    return sources_were_named && traces(source) && !implies(source);
  }
};

}  // namespace timeloom::record
