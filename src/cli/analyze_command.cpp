#include <algorithm>

#include "analyze/printing.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/reading.h"

namespace timeloom::cli {
namespace {

constexpr std::string_view help_start =
    R"(Says why a run is slow: findings, ranked by the time that a fix would gain, each with its evidence and the fix.
FILE is any file or folder that `timeloom stats` reads.

Usage: timeloom analyze [flags] FILE...

Flags:
)";

constexpr std::string_view examples = R"(
Examples:
  timeloom analyze run.tloom
  timeloom analyze --filter-nvtx step/10 --min-gain 1% ranks/
  timeloom analyze -f json run.tloom
  timeloom analyze -r gpu_gaps:gap=10 report.sqlite
)";

}  // namespace

int run_analyze(const Words& words) {
  report::StatsOptions options;
  std::vector<analyze::Request> requests;
  double least_gain = analyze::Options().least_gain;
  std::vector<Flag> flags = {
      value_flag("rule", 'r', "RULE", "Only this rule. It may be repeated, or a list with commas.",
                 [&](const std::string& value) {
                   std::ranges::transform(split(value, ','), std::back_inserter(requests),
                                          analyze::parse_request);
                 }),
      value_flag(
          "min-gain", 0, "PERCENT", "Leave out findings that gain less. The default is 5%.",
          [&](const std::string& value) { least_gain = parse_percentage("--min-gain", value) / 100; })};
  const Words files =
      parse_reader(words, std::move(flags), options, help_start, analyze::describe_rules().append(examples));
  import::OpenedRun opened = open_one_run("analyze", files, options);
  analyze::print_analysis(opened.run, requests, least_gain, options);
  return 0;
}

}  // namespace timeloom::cli
