#include "cli/reading.h"

#include "base/console.h"
#include "base/error.h"
#include "base/format.h"

namespace timeloom::cli {

import::OpenedRun open_files(const Words& files) {
  // A folder of ranks takes a descriptor for each.
  allow_many_files();
  import::OpenedRun opened = import::open_run(files);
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

}  // namespace timeloom::cli
