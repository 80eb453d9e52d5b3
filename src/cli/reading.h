// What the commands that read traces share.
#pragma once

#include "cli/command_line.h"
#include "import/input.h"
#include "report/stats.h"

namespace timeloom::cli {

// Throws Error. It warns of the files of a folder that could not be read.
import::OpenedRun open_files(const Words& files);

// -f, -o and --force-overwrite.
std::vector<Flag> table_flags(report::StatsOptions& options);

// A flag's setter that hands on each item of a list, which must not be empty.
std::function<void(const std::string&)> each_item(const char* flag,
                                                  const std::function<void(const std::string&)>& add);

}  // namespace timeloom::cli
