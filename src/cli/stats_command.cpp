#include <algorithm>

#include "base/console.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/reading.h"

namespace timeloom::cli {
namespace {

constexpr std::string_view help_start =
    R"(Prints tables. FILE is a .tloom, a folder of ranks, or a trace of Nsight Systems (SQLite), PyTorch, Chrome,
Perfetto, ROCm or pprof, and may be compressed. It may also be cut, damaged or still growing. Several files are
read as one run.

Usage: timeloom stats [flags] FILE...

Flags:
)";

constexpr std::string_view help_end = R"(
Reports, formats and outputs go together by position, and the last of a shorter list repeats.

Examples:
  timeloom stats run.tloom
  timeloom stats -r nvtx_sum,osrt_sum --percentiles 95,99 --timeunit ms run.tloom
  timeloom stats -r cuda_gpu_kern_sum:base -f csv --filter-nvtx step/10 export.sqlite
  timeloom stats -r gpu_time_sum,nccl_sum pytorch_trace.json.gz
  timeloom stats -r diagnostics run/
)";

std::vector<double> parse_percentiles(const std::string& value) {
  std::vector<double> percentiles;
  for (const std::string& item : comma_list(value)) {
    const double percentile = parse_real(item).value_or(-1);
    if (percentile < 0 || percentile > 100) {
      throw wrong_call(
          text("--percentiles cannot be \"{}\". Give numbers from 0 to 100, as in 95,99.9.", item));
    }
    if (std::ranges::count(percentiles, percentile) == 0) percentiles.push_back(percentile);
  }
  return percentiles;
}

}  // namespace

int run_stats(const Words& words) {
  report::StatsOptions options;
  bool wants_help = false;
  bool is_quiet = false;
  bool unused = false;
  std::optional<std::string> report_help;
  std::vector<Flag> flags = {value_flag(
      "report", 'r', "NAME[:ARG],...", "Which tables. The default is the summaries that have data.",
      each_item("report",
                [&](const std::string& item) { options.requests.push_back(report::parse_request(item)); }))};
  std::ranges::move(table_flags(options), std::back_inserter(flags));
  flags.insert(
      flags.end(),
      {
          value_flag("timeunit", 0, "UNIT", "ns (the default), us, ms or s.",
                     [&](const std::string& value) { options.unit = report::parse_time_unit(value); }),
          value_flag("filter-time", 0, "START/END",
                     "Only events that overlap this time, as in 1.5s/2s. A bare number is nanoseconds.",
                     [&](const std::string& value) { options.time = report::parse_time_filter(value); }),
          value_flag(
              "filter-nvtx", 0, "RANGE[@DOMAIN][/N]",
              "Only events during instance N of this range, counted from 0, and the GPU work launched in "
              "that time. The domain * is any.",
              [&](const std::string& value) { options.range = report::parse_range_filter(value); }),
          value_flag(
              "percentiles", 0, "P,...", "Add columns for these percentiles.",
              [&](const std::string& value) { options.settings.percentiles = parse_percentiles(value); }),
          boolean_flag("fold-names", 0, "Group names that differ only in their numbers.",
                       options.settings.fold_names),
          boolean_flag("quiet", 'q', "No notices or progress. Warnings still show.", is_quiet),
          boolean_flag("force-export", 0, "Accepted. No export is needed.", unused),
          value_flag("sqlite", 0, "", "",
                     [](const std::string&) {
                       console::warning(
                           "--sqlite is ignored: the tables need no export, and none is written.");
                     }),
          value_flag("report-dir", 0, "", "",
                     [](const std::string&) {
                       console::warning("--report-dir is ignored: Timeloom runs no report scripts.");
                     }),
          {"help-reports", 0, Flag::Takes::optional, "[NAME]", "List the reports, or describe one.",
           [&](const std::string& value) { report_help = value; }},
          help_flag(wants_help),
      });
  const Words files = parse(words, flags, false);
  if (wants_help || report_help) {
    print(report_help ? report::describe_reports(*report_help)
                      : text("{}{}{}", help_start, describe(flags), help_end));
    return 0;
  }
  if (files.empty()) throw wrong_call("no file was given. Name a recording: `timeloom stats run.tloom`.");
  console::set_quiet(is_quiet);
  std::ranges::replace(options.outputs, std::string("."), import::base_of(files[0]));

  import::OpenedRun opened = open_files(files);
  report::print_stats(opened.run, options);
  console::end_progress();
  return 0;
}

}  // namespace timeloom::cli
