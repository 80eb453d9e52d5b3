// What the commands that read traces share.
#pragma once

#include "cli/command_line.h"
#include "import/input.h"
#include "report/stats.h"

namespace timeloom::cli {

// Throws Error. It warns of the files of a folder that could not be read.
import::OpenedRun open_files(const Words& files, import::Clocks clocks = import::Clocks::aligned);

// -f, -o and --force-overwrite.
std::vector<Flag> table_flags(report::StatsOptions& options);

// --timeunit, --filter-time, --filter-nvtx, --fold-names and -q.
std::vector<Flag> reading_flags(report::StatsOptions& options, bool& is_quiet);

// A flag's setter that hands on each item of a list, which must not be empty.
std::function<void(const std::string&)> each_item(const char* flag,
                                                  const std::function<void(const std::string&)>& add);

// For a command that prints tables of runs: parses its own flags and the two sets above. It gives the files.
Words parse_reader(const Words& words, std::vector<Flag> flags, report::StatsOptions& options,
                   std::string_view help_start, std::string_view help_end);
// It also names the outputs that are "." after the run.
import::OpenedRun open_one_run(std::string_view command, const Words& files, report::StatsOptions& options,
                               import::Clocks clocks = import::Clocks::aligned);

// "5%" as 5.
double parse_percentage(std::string_view flag, std::string_view value);

}  // namespace timeloom::cli
