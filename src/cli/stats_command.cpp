#include <algorithm>

#include "base/console.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "report/team.h"

namespace timeloom::cli {
namespace {

constexpr std::string_view help_start =
    R"(Prints tables. FILE is a .tloom, a folder of ranks, or a trace of Nsight Systems (SQLite), PyTorch, Chrome,
Perfetto, ROCm, pprof or Coz, and may be compressed. It may also be cut, damaged or still growing. Several files are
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
  timeloom stats -r rank_sum,mpi_wait_sum,diagnostics run/
  mpirun -n 32 timeloom stats --distributed -r mpi_event_sum run/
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
  bool is_quiet = false;
  bool is_distributed = false;
  bool unused = false;
  std::optional<std::string> report_help;
  std::vector<Flag> flags = {value_flag(
      "report", 'r', "NAME[:ARG],...", "Which tables. The default is the summaries that have data.",
      each_item("report",
                [&](const std::string& item) { options.requests.push_back(report::parse_request(item)); }))};
  std::ranges::move(table_flags(options), std::back_inserter(flags));
  std::ranges::move(reading_flags(options, is_quiet), std::back_inserter(flags));
  flags.insert(flags.end(),
               {
                   value_flag("percentiles", 0, "P,...", "Add columns for these percentiles.",
                              [&](const std::string& value) {
                                options.settings.percentiles = parse_percentiles(value);
                              }),
                   boolean_flag("distributed", 0,
                                "Under mpirun or srun: divide the files among the ranks. The first prints.",
                                is_distributed),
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
               });
  const Words files = parse_or_help(words, flags, false, help_start, help_end);
  if (report_help) {
    print(report::describe_reports(*report_help));
    return 0;
  }
  const import::Clocks clocks =
      report::needs_common_clock(options) ? import::Clocks::aligned : import::Clocks::as_recorded;
  std::optional<report::Team> team;
  if (is_distributed) team.emplace();
  const bool helps = team && !team->is_first();
  console::set_quiet(is_quiet || helps);
  import::OpenedRun opened =
      helps ? import::open_run(files, clocks) : open_one_run("stats", files, options, clocks);
  team ? report::print_stats(opened.run, options, *team) : report::print_stats(opened.run, options);
  console::end_progress();
  return 0;
}

}  // namespace timeloom::cli
