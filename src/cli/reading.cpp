#include "cli/reading.h"

#include <algorithm>

#include "base/console.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "cli/commands.h"

namespace timeloom::cli {

import::OpenedRun open_files(const Words& files, import::Clocks clocks) {
  // Each imported file takes a descriptor.
  allow_many_files();
  import::OpenedRun opened = import::open_run(files, clocks);
  for (const std::string& warning : opened.warnings) console::warning(warning);
  return opened;
}

std::function<void(const std::string&)> each_item(const char* flag,
                                                  const std::function<void(const std::string&)>& add) {
  return [flag, add](const std::string& value) {
    if (comma_list(value).empty()) throw wrong_call(text("--{} needs a value. `--help` says which.", flag));
    for (const std::string& item : comma_list(value)) add(item);
  };
}

std::vector<Flag> table_flags(report::StatsOptions& options) {
  return {
      value_flag("format", 'f', "FORMAT,...",
                 "column (the default on the console), table, csv (the default elsewhere), tsv, json, hdoc, "
                 "htable or markdown. After a colon: nohdr, "
                 "nofmt (no digit groups), nolimit (whole names) or raw (no ' before text that looks like a "
                 "formula).",
                 each_item("format",
                           [&](const std::string& item) {
                             options.formats.push_back(
                                 item == "." ? std::nullopt : std::optional(report::parse_format(item)));
                           })),
      value_flag("output", 'o', "WHERE,...",
                 "- for the console (the default), BASE for the file BASE_REPORT.EXT, . for the input's own "
                 "base, or @COMMAND for a command's input.",
                 each_item("output", [&](const std::string& item) { options.outputs.push_back(item); })),
      boolean_flag("force-overwrite", 0, "Replace output files that exist.", options.overwrite),
  };
}

std::vector<Flag> reading_flags(report::StatsOptions& options, bool& is_quiet) {
  return {
      value_flag("timeunit", 0, "UNIT", "ns (the default), us, ms or s.",
                 [&](const std::string& value) { options.unit = report::parse_time_unit(value); }),
      value_flag("filter-time", 0, "START/END",
                 "Only events that overlap this time, as in 1.5s/2s. A bare number is nanoseconds.",
                 [&](const std::string& value) { options.time = report::parse_time_filter(value); }),
      value_flag("filter-nvtx", 0, "RANGE[@DOMAIN][/N]",
                 "Only events during instance N of this range, counted from 0, and the GPU work launched in "
                 "that time. The domain * is any.",
                 [&](const std::string& value) { options.range = report::parse_range_filter(value); }),
      boolean_flag("fold-names", 0, "Group names that differ only in their numbers.",
                   options.settings.fold_names),
      boolean_flag("quiet", 'q', "No notices or progress. Warnings still show.", is_quiet),
  };
}

Words parse_reader(const Words& words, std::vector<Flag> flags, report::StatsOptions& options,
                   std::string_view help_start, std::string_view help_end) {
  bool is_quiet = false;
  std::ranges::move(table_flags(options), std::back_inserter(flags));
  std::ranges::move(reading_flags(options, is_quiet), std::back_inserter(flags));
  Words files = parse_or_help(words, std::move(flags), false, help_start, help_end);
  console::set_quiet(is_quiet);
  return files;
}

import::OpenedRun open_one_run(std::string_view command, const Words& files, report::StatsOptions& options,
                               import::Clocks clocks) {
  if (files.empty()) {
    throw wrong_call(text("no file was given. Name a recording: `timeloom {} run.tloom`.", command));
  }
  std::ranges::replace(options.outputs, std::string("."), import::base_of(files[0]));
  return open_files(files, clocks);
}

double parse_percentage(std::string_view flag, std::string_view value) {
  const double percent =
      value.ends_with('%') ? parse_real(value.substr(0, value.size() - 1)).value_or(-1) : -1;
  if (percent < 0) {
    throw wrong_call(text("{} cannot be \"{}\". Give a percentage with its sign, as in 5%.", flag, value));
  }
  return percent;
}

}  // namespace timeloom::cli
