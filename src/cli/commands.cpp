#include "cli/commands.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/console.h"
#include "base/error.h"
#include "base/file.h"
#include "base/format.h"
#include "base/text.h"

namespace timeloom::cli {
namespace {

constexpr auto commands = std::to_array<Command>({
    {"profile", "Run a program and record it", run_profile, true},
    {"launch", "Run a program with the probes dormant, to record it later", run_launch, true},
    {"start", "Start a recording of a launched program", run_start},
    {"stop", "Stop it, and finish its file", run_stop},
    {"save", "Save the recent past that a flight recorder holds", run_save},
    {"cancel", "Stop a recording, and remove its file", run_cancel},
    {"shutdown", "End a session, and its program", run_shutdown},
    {"sessions", "List your sessions on this host", run_sessions},
    {"where", "Say where each thread and rank of a hung job is", run_where},
    {"stats", "Print tables of a recording, or of another profiler's trace", run_stats},
    {"view", "Show one in the browser", run_view},
    {"analyze", "Say why it is slow, and what each fix would gain", run_analyze},
    {"whatif", "Predict the time with a part made faster", run_whatif},
    {"causal", "Find by experiment which function or line is worth making faster", run_causal, true},
    {"diff", "Say what changed between two, and what is only noise", run_diff},
    {"query", "Run SQL on one", run_query},
    {"export", "Write one in another tool's format, or cut, filter and merge", run_export},
    {"instrument", "Rewrite a program or a library, so that its functions can be timed", run_instrument},
    {"status", "Say what can be recorded on this machine", run_status},
    {"manual", "Print the manual page, or completions for a shell", run_manual},
});

std::string overview() {
  std::string out =
      "Timeloom records what a program's threads, processes and GPUs do, on one timeline.\n\n"
      "Usage: timeloom COMMAND [flags] ...\n\nCommands:\n";
  for (const Command& command : commands) out += text("  {:<10} {}\n", command.name, command.summary);
  return out + R"(
Examples:
  timeloom profile -o run --stats=true python3 app.py
  timeloom profile -o now --pid 1234 --duration 10
  timeloom stats run.tloom
  timeloom view run.tloom
  timeloom analyze run.tloom
  timeloom diff before.tloom after.tloom
  timeloom stats -r cuda_gpu_kern_sum -f csv export.sqlite
  timeloom export -t perfetto run.tloom

`timeloom COMMAND --help` gives a command's flags, and `timeloom --version` the version.
)";
}

const Command& find_command(const std::string& name) {
  const auto* found = std::ranges::find(commands, name, &Command::name);
  if (found != commands.end()) return *found;
  Words names;
  for (const Command& command : commands) names.emplace_back(command.name);
  throw wrong_call(text("there is no command \"{}\".{} This version has {}.", name, suggestion(name, names),
                        join(names, ", ")));
}

int exit_code_of(Error::Kind kind, bool wraps_program) {
  if (kind == Error::Kind::program_not_found) return 127;
  if (kind == Error::Kind::program_not_runnable) return 126;
  if (wraps_program) return 125;
  return kind == Error::Kind::wrong_call ? 2 : 1;
}

}  // namespace

void print(std::string_view text) {
  if (const int code = write_all(STDOUT_FILENO, text)) {
    throw Error("cannot write to the standard output: " + errno_text(code));
  }
}

std::span<const Command> all_commands() { return commands; }

int run(const Words& words) {
  bool wraps_program = false;
  try {
    const std::string first = words.empty() ? "" : words[0];
    const bool wants_help = first == "--help" || first == "-h" || first == "help";
    if (first == "--version" || first == "-v") {
      print("timeloom " TIMELOOM_VERSION "\n");
      return 0;
    }
    if (words.empty()) {
      throw wrong_call("no command was given. Try `timeloom profile PROGRAM`, or `timeloom --help`.");
    }
    if (wants_help && words.size() == 1) {
      print(overview());
      return 0;
    }
    const Command& command = find_command(words[wants_help ? 1 : 0]);
    wraps_program = command.wraps_program;
    try {
      return command.run(wants_help ? Words{"--help"} : Words(words.begin() + 1, words.end()));
    } catch (const Help& help) {
      print(help_text(help));
      return 0;
    }
  } catch (const Error& error) {
    console::error(error.what());
    return exit_code_of(error.kind(), wraps_program);
  } catch (const std::bad_alloc&) {
    console::error("out of memory. Raise the limit, or ask for less with --filter-time or --fold-names.");
  } catch (const std::exception& error) {
    console::error(error.what());
  }
  return exit_code_of(Error::Kind::failure, wraps_program);
}

}  // namespace timeloom::cli
