#include <algorithm>

#include "base/console.h"
#include "base/error.h"
#include "base/format.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "diff/gate.h"
#include "diff/printing.h"

namespace timeloom::cli {
namespace {

constexpr std::string_view help_start =
    R"(Says what changed between two runs: in the whole time, in each step, and by name. It tells changes from noise.
BEFORE and AFTER are each a file or a folder that `timeloom stats` reads. Filters apply to both.

Usage: timeloom diff [flags] BEFORE AFTER

Flags:
)";

constexpr std::string_view examples = R"(
Examples:
  timeloom diff before.tloom after.tloom
  timeloom diff --fail-if-slower 5% main.tloom branch.tloom
  timeloom diff -r per_step -f csv old.sqlite new.sqlite
  timeloom view --baseline before.tloom after.tloom
)";

}  // namespace

int run_diff(const Words& words) {
  report::StatsOptions options;
  const diff::NamedTable* table = nullptr;
  std::optional<double> limit;
  std::vector<Flag> flags = {
      value_flag(
          "report", 'r', "TABLE",
          "One whole table: summary, names, per_step, came_and_went or steps. The default for csv, tsv, "
          "json and files is names.",
          [&](const std::string& value) { table = &diff::find_table(value); }),
      value_flag("fail-if-slower", 0, "PERCENT",
                 "Exit with 1 if the whole run, or beyond its noise the steady step, is slower by more than "
                 "this, as in 5%.",
                 [&](const std::string& value) { limit = parse_percentage("--fail-if-slower", value); })};
  const Words files = parse_reader(words, std::move(flags), options, help_start, examples);
  if (files.size() != 2) {
    throw wrong_call(
        text("diff takes two runs, and got {}: `timeloom diff before.tloom after.tloom`. Give the "
             "ranks of one run as a folder.",
             files.size()));
  }
  std::ranges::replace(options.outputs, std::string("."), import::base_of(files[1]));

  import::OpenedRun before = open_files({files[0]});
  import::OpenedRun after = open_files({files[1]});
  const diff::Comparison comparison = diff::compare(before.run, after.run, options);
  console::end_progress();
  diff::print_comparison(comparison, table, options);
  if (!limit) return 0;
  const diff::Gate gate = diff::check_slowdown(comparison, *limit);
  if (!gate.passes) throw Error(gate.reason);
  console::notice(gate.reason);
  return 0;
}

}  // namespace timeloom::cli
