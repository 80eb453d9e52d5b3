#include "base/console.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "cli/recording_flags.h"
#include "record/session/glance.h"
#include "report/where.h"

namespace timeloom::cli {
namespace {

constexpr std::string_view help_start =
    R"(Says where each thread and rank is: its open ranges and calls, its stack, and the last GPU work. Threads in the
same place are shown together. It takes a recording, also of ranks on other hosts and while that grows, or a
session, or any running process. The program is left as it was.

Usage: timeloom where [flags] FILE...
       timeloom where [flags] [--session NAME]
       timeloom where [flags] --pid PID

Flags:
)";

constexpr std::string_view help_end = R"(
Examples:
  timeloom where job/
  timeloom where --session web
  timeloom where --pid 1234 -f json
)";

}  // namespace

int run_where(const Words& words) {
  report::StatsOptions options;
  std::string session;
  std::vector<pid_t> pids;
  int64_t depth = 30;
  std::vector<Flag> flags = {
      value_flag("session", 0, "NAME", "A session of `launch` or `profile`. Not needed if you have only one.",
                 [&](const std::string& value) { session = value; }),
      value_flag("pid", 0, "PID,...", "Running processes, with their children.",
                 each_item("pid", [&](const std::string& item) { pids.push_back(parse_pid(item)); })),
      value_flag("depth", 0, "N", "How many frames of a stack are shown (30).",
                 [&](const std::string& value) {
                   depth = parse_integer(value).value_or(0);
                   if (depth < 1) {
                     throw wrong_call(text("--depth cannot be \"{}\". Give a number from 1 up.", value));
                   }
                 })};
  std::ranges::move(table_flags(options), std::back_inserter(flags));
  const Words files = parse_or_help(words, flags, false, help_start, help_end);
  if ((files.empty() ? 0 : 1) + (session.empty() ? 0 : 1) + (pids.empty() ? 0 : 1) > 1) {
    throw wrong_call("where takes files, or --session, or --pid. Give one of them.");
  }
  record::Glance glance;
  const Words paths = !files.empty()  ? glance.at_files(files)
                      : !pids.empty() ? glance.at_processes(pids)
                                      : glance.at_session(session);
  import::OpenedRun opened = open_one_run("where", paths, options, import::Clocks::as_recorded);
  report::print_where(opened.run, options, static_cast<size_t>(depth));
  return 0;
}

}  // namespace timeloom::cli
