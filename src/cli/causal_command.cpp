#include "base/console.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/function_flags.h"
#include "cli/launch_flags.h"
#include "cli/reading.h"
#include "record/causal/preparation.h"
#include "record/profile.h"
#include "report/causal_ranking.h"

namespace timeloom::cli {
namespace {

constexpr std::string_view help_start =
    R"(Finds out which function or line is worth making faster. It speeds one up virtually, by pausing all other
threads whenever that one runs, and measures what that does to the program's progress.

Usage: timeloom causal [flags] [--] PROGRAM [ARGUMENTS]

Flags:
)";

constexpr std::string_view examples = R"(
Examples:
  timeloom causal -o run --progress step ./app            (an NVTX range, a mark or a function)
  timeloom causal -o run --unit line --source-scope 'src/solver' -d 60 ./server
  timeloom causal -o run --runs 40 ./short-program input.dat
  timeloom causal -o run --progress timestep mpirun -n 4 ./app
  timeloom stats -r causal_sum run.tloom
)";

void add_progress_flags(std::vector<Flag>& flags, record::CausalOptions& causal) {
  flags.push_back(value_flag(
      "progress", 0, "NAME",
      "Measure how often this range, mark, progress point or function is passed. It may be repeated. The "
      "default is each TIMELOOM_PROGRESS and each macro of Coz.",
      [&causal](const std::string& value) {
        if (value.empty()) throw wrong_call("--progress takes the name of a range, a mark or a function.");
        causal.throughputs.push_back(value);
      }));
  flags.push_back(
      value_flag("latency", 0, "NAME|BEGIN,END",
                 "Measure how long a range or a function takes, or the time from one point to another. \\, "
                 "is a comma in a name.",
                 [&causal](const std::string& value) {
                   const Words names = comma_list(value);
                   if (names.empty() || names.size() > 2 || (names.size() == 2 && names[0] == names[1])) {
                     throw wrong_call(
                         "--latency takes one name, or two different ones with a comma between. \\, is a "
                         "comma in a name.");
                   }
                   causal.latencies.emplace_back(names[0], names.size() == 2 ? names[1] : "");
                 }));
  flags.push_back(value_flag(
      "runs", 0, "N", "Run the program up to N times. If it has no points, each run is one experiment.",
      [&causal](const std::string& value) {
        const int64_t runs = parse_integer(value).value_or(0);
        if (runs < 1) throw wrong_call(text("--runs cannot be \"{}\". Give a number from 1 up.", value));
        causal.runs = static_cast<uint64_t>(runs);
      }));
  flags.push_back(value_flag(
      "experiment-length", 0, "TIME",
      "The least that one is measured for (150ms). A third more comes before it, for queues to settle.",
      [&causal](const std::string& value) {
        causal.length = time_value("experiment-length", value, 1'000'000'000);
      }));
  flags.push_back(boolean_flag("stop-when-settled", 0,
                               "With false, experiments go on when more would not change the ranking.",
                               causal.stops_when_settled));
}

void add_scope_flags(std::vector<Flag>& flags, record::CausalOptions& causal) {
  flags.push_back(value_flag("unit", 0, "WHAT", "What is sped up: a function (the default) or a line.",
                             [&causal](const std::string& value) {
                               causal.is_by_line = choose("unit", value, {"function", "line"}) == 1;
                             }));
  const auto add = [&flags](const std::string& name, const char* description,
                            instrument::Patterns& patterns) {
    flags.push_back(pattern_flag(name + "-scope", description, patterns.included));
    flags.push_back(pattern_flag(name + "-exclude", "Leave these out.", patterns.excluded));
  };
  add("binary",
      "Only programs and libraries with this in their file name. The default is all but the system's "
      "libraries. Time that is out of scope goes to the nearest caller that is in it.",
      causal.binaries);
  add("source", "Only source files with this in their path. The default is all but the system's headers.",
      causal.files);
  add("function", "Only functions with this in their name.", causal.functions);
  flags.push_back(boolean_flag("keep-code", 0,
                               "With false, the file does not hold the text of each candidate's source line.",
                               causal.keeps_code));
}

void add_sampling_flags(std::vector<Flag>& flags, record::CpuOptions& cpu) {
  flags.push_back(value_flag("sampling-frequency", 0, "HZ",
                             "Samples for each second of a thread's CPU time (1000).",
                             [&cpu](const std::string& value) {
                               cpu.frequency = frequency("sampling-frequency", value, 100, 20'000);
                             }));
  flags.push_back(value_flag("sampling-method", 0, "METHOD",
                             "auto uses perf events if it may. timer is as coarse as the kernel's tick, and "
                             "also counts time in the kernel.",
                             [&cpu](const std::string& value) {
                               cpu.uses_timers = choose("sampling-method", value, {"auto", "timer"}) == 1;
                             }));
  flags.push_back(
      value_flag("debug-symbols", 0, "FOLDERS", "Where separate debug files are, with colons between.",
                 [&cpu](const std::string& value) { cpu.debug_folders = split_escaped(value, ':'); }));
}

}  // namespace

int run_causal(const Words& words) {
  record::Options options;

  const auto causal = std::make_shared<record::CausalOptions>();
  std::vector<Flag> flags;
  add_progress_flags(flags, *causal);
  add_scope_flags(flags, *causal);
  add_launch_flags(flags, options);
  add_duration_flags(flags, options);
  add_sampling_flags(flags, options.cpu);
  options.command = parse_or_help(words, flags, true, help_start, examples);
  if (options.command.empty()) {
    throw wrong_call(
        "no program was given. Write it after the flags: `timeloom causal --progress step ./app`.");
  }
  record::prepare_experiments(options, causal);
  const record::Outcome outcome = record::profile(options);
  if (!outcome.ending || !outcome.ending->is_whole) return outcome.exit_code != 0 ? outcome.exit_code : 125;
  const std::string& path = outcome.ending->path;
  import::OpenedRun opened = open_files({path}, import::Clocks::as_recorded);
  if (const std::string rankings = report::describe_rankings(opened.run); !rankings.empty()) {
    print(rankings + "\n");
    console::notice(text(
        "`timeloom view {0}` plots the curves, and `timeloom stats -r causal_sum {0}` lists them.", path));
  }
  return outcome.exit_code;
}

}  // namespace timeloom::cli
