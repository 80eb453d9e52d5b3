#include "record/causal/preparation.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/format.h"
#include "record/cpu/perf_events.h"
#include "record/parallel/ranks.h"
#include "record/sources.h"
#include "trace/experiments.h"

namespace timeloom::record {
namespace {

void fall_back_on_timers(Options& options) {
  perf_event_attr request{
      .type = PERF_TYPE_SOFTWARE, .size = sizeof request, .config = PERF_COUNT_SW_TASK_CLOCK};
  request.exclude_kernel = request.exclude_hv = request.disabled = 1;
  if (options.cpu.uses_timers || open_event(request, 0, -1)) return;
  options.cpu.uses_timers = true;
  options.notes.push_back(
      {"perf_refused",
       text("Samples are by timers, at the kernel's tick, so steps of a few milliseconds are predicted less "
            "well. That is because {}.",
            why_refused(errno)),
       trace::causal_source, false});
}

// Any name of a point may be that of a function.
std::shared_ptr<instrument::Choice> functions_named_in(const CausalOptions& causal) {
  auto choice = std::make_shared<instrument::Choice>();
  choice->listed.insert(causal.throughputs.begin(), causal.throughputs.end());
  for (const auto& [first, second] : causal.latencies) choice->listed.insert({first, second});
  choice->patches = causal.names_points();
  // No function has this name, and an empty list would mean all.
  choice->listed.insert("");
  return choice;
}

}  // namespace

void prepare_experiments(Options& options, std::shared_ptr<const CausalOptions> causal) {
#ifndef __x86_64__
  throw Error(
      "causal experiments need an x86-64 CPU. Record with `timeloom profile`, and ask `timeloom whatif`.");
#endif
  if (own_membership().ranks.value_or(1) > 1) {
    throw wrong_call(
        "all ranks must pause together, so they need one recorder, on one machine. Put it before the "
        "launcher: `timeloom causal mpirun -n 4 ./app`.");
  }
  fall_back_on_timers(options);
  if (struct stat input{}; causal->runs > 1 && fstat(STDIN_FILENO, &input) == 0 && S_ISFIFO(input.st_mode)) {
    options.notes.push_back(
        {"input_not_repeated",
         "The standard input is a pipe, so later runs do not get what the first has read. If the program "
         "reads it, redirect it from a file.",
         "", false});
  }
  // For their ranges, and to notice work on a device.
  for (const char* name : {"nvtx", "roctx", "cuda", "hip", "opencl", "vulkan", "opengl"}) {
    if (is_installed(*find_source(name))) options.sources.emplace_back(name);
  }
  options.is_summary = true;
  // The probe's fast paths would pass points by.
  options.allow_cycle_counter = false;
  options.metrics_frequency = 0;
  options.cpu.sample = options.cpu.switches = CpuOptions::Scope::none;
  options.cpu.python = false;
  options.functions = {functions_named_in(*causal), 0};
  options.causal = std::move(causal);
}

}  // namespace timeloom::record
