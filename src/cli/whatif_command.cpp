#include "analyze/printing.h"
#include "cli/commands.h"
#include "cli/reading.h"

namespace timeloom::cli {
namespace {

constexpr std::string_view help_start =
    R"(Predicts how long a run would take after a change, by replaying what waited for what. It also prints the replay
with no change beside the measured time, which shows how far to trust it.
NAME is a whole name, or else a regular expression. Each flag may be repeated.

Usage: timeloom whatif [flags] FILE...

Flags:
)";

constexpr std::string_view examples = R"(
Examples:
  timeloom whatif run.tloom --speedup 'gemm=2'
  timeloom whatif run.tloom --speedup 'load batch=inf' --speedup 'nccl.*=1.5'
  timeloom whatif run.tloom --remove-sync cudaDeviceSynchronize --overlap-copies
)";

}  // namespace

int run_whatif(const Words& words) {
  report::StatsOptions options;
  analyze::Changes changes;
  std::vector<Flag> flags = {
      value_flag(
          "speedup", 0, "NAME=FACTOR",
          "Make a kernel, copy, call, range or sampled function this many times faster. 2 halves its time, "
          "and inf removes it.",
          [&](const std::string& value) { changes.speedups.push_back(analyze::parse_speedup(value)); }),
      value_flag("remove-sync", 0, "NAME",
                 "These calls no longer wait for the GPU or for a lock. A range stands for the waits in it.",
                 [&](const std::string& value) { changes.removed_syncs.push_back(value); }),
      boolean_flag("overlap-copies", 0,
                   "Copies between host and device run beside the kernels, as with two buffers.",
                   changes.overlaps_copies)};
  const Words files = parse_reader(words, std::move(flags), options, help_start, examples);
  import::OpenedRun opened = open_one_run("whatif", files, options);
  analyze::print_prediction(opened.run, changes, options);
  return 0;
}

}  // namespace timeloom::cli
