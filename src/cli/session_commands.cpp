// The commands that talk to the session of a program that runs.
#include "base/console.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "cli/recording_flags.h"
#include "record/proc.h"
#include "record/session/address.h"
#include "record/session/client.h"

namespace timeloom::cli {
namespace {

using record::Call;
using record::Fields;

constexpr std::string_view start_help =
    R"(Starts a recording of a program that `timeloom launch` runs. It returns once the probes are awake or, with
--duration, once the recording has ended.

Usage: timeloom start [flags]

Flags:
)";

constexpr std::string_view start_help_end = R"(
What is traced and sampled is fixed by `launch`. Its flags get a warning here, and are ignored.

Examples:
  timeloom start --session web -o slow --stats=true
  timeloom start --session web -o slow --duration 10
  timeloom start --session web -o box --keep-last 30s --save-on 'request>200ms'
)";

Flag session_flag(std::string& name) {
  return value_flag("session", 0, "NAME",
                    "Its name, or the pid of its program. Not needed if you have only one.",
                    [&name](const std::string& value) { name = value; });
}

void parse_bare(const char* command, const Words& words, std::vector<Flag> flags, std::string_view help_start,
                std::string_view help_end) {
  const Words others = parse_or_help(words, std::move(flags), false, help_start, help_end);
  if (others.empty()) return;
  throw wrong_call(
      text("{0} takes only flags. For a session, write `timeloom {0} --session {1}`.", command, others[0]));
}

void parse_simple(const char* command, const Words& words, std::vector<Flag> flags, std::string_view what) {
  parse_bare(command, words, std::move(flags),
             text("{}\n\nUsage: timeloom {} [flags]\n\nFlags:\n", what, command),
             text("\nExamples:\n  timeloom {} --session web\n", command));
}

Fields request_for(const char* what, record::RecordingOptions options) {
  options.folder = record::link_target("/proc/self/cwd");
  return record::fields_of(options).set("do", what);
}

// Says the errors, and whether there were none.
bool take_answers(Call& call, const std::function<void(const Call::Answer&)>& take) {
  bool is_fine = true;
  for (const Call::Answer& answer : call.answers()) {
    answer.error.empty() ? take(answer) : console::error(answer.error);
    is_fine &= answer.error.empty();
  }
  return is_fine;
}

// Those of several ranks are one run.
bool take_endings(Call& call) {
  std::vector<record::Ending> endings;
  const bool is_fine = take_answers(call, [&](const Call::Answer& answer) {
    if (answer.fields.get("verdict").empty()) return;
    record::Ending& ending = endings.emplace_back(record::ending_in(answer.fields));
    for (trace::Diagnostic& diagnostic : ending.diagnostics) {
      if (record::without_rank(answer.session) != answer.session) {
        diagnostic.message.insert(0, answer.session + ": ");
      }
    }
    say(ending);
  });
  if (endings.size() > 1 && folder_of(endings[0].path) == folder_of(endings[1].path)) {
    endings[0].path = folder_of(endings[0].path);
  }
  if (!endings.empty()) follow_up(endings[0]);
  return is_fine && std::ranges::all_of(endings, &record::Ending::is_whole);
}

void add_flags_of_launch(std::vector<Flag>& flags) {
  for (Flag flag : flags_of_launch()) {
    if (std::ranges::count(flags, flag.name, &Flag::name) > 0) continue;
    flag.description.clear();
    flag.set = [name = flag.name](const std::string&) {
      console::warning(text(
          "--{} is ignored here, as it cannot change while the program runs. Give it to `timeloom launch`.",
          name));
    };
    flags.push_back(std::move(flag));
  }
}

}  // namespace

int run_start(const Words& words) {
  record::RecordingOptions options = {.capture = {.shuts_down = false}};
  std::string session;
  std::string new_session;
  std::vector<Flag> flags = {
      session_flag(session),
      value_flag("session-new", 0, "NAME",
                 "Record from the start of the next `timeloom launch` with this name.",
                 [&](const std::string& name) { record::check_session_name(new_session = name); })};
  add_output_flags(flags, options);
  flags.push_back(duration_flag(options.capture, "Stop after this long. The program runs on."));
  add_window_flags(flags, options.capture);
  add_limit_flags(flags, options);
  add_follow_up_flags(flags, options);
  add_flags_of_launch(flags);
  parse_bare("start", words, flags, start_help, start_help_end);
  check_limits(options);
  Fields request = request_for("start", options);
  if (!new_session.empty()) {
    record::leave_pending_start(new_session, record::recording_options_in(request));
    console::notice(text("The recording starts with `timeloom launch --session {} PROGRAM`.", new_session));
    return 0;
  }
  if (options.capture.duration) request.set("waits", 1);
  const Words sessions = record::choose_sessions(session, false);
  Call call(sessions, request);
  const bool has_started = take_answers(call, [&](const Call::Answer& answer) {
    const std::string path(answer.fields.get("path"));
    const bool is_folder = sessions.size() > 1 && base_name(path).starts_with("rank-");
    console::notice(text("Recording into {}.{}", is_folder ? folder_of(path) + "/" : path,
                         options.capture.duration ? ""
                                                  : text(" `timeloom stop --session {}` ends it.",
                                                         record::without_rank(answer.session))));
  });
  const bool has_ended = !options.capture.duration || take_endings(call);
  return has_started && has_ended ? 0 : 1;
}

int run_stop(const Words& words) {
  std::string session;
  parse_simple("stop", words,
               {session_flag(session),
                value_flag("keep", 0, "", "",
                           [](const std::string&) {
                             console::warning(
                                 "--keep is ignored, and all is kept. Give --keep-last to `timeloom start`.");
                           })},
               "Stops a recording and finishes its file. The program runs on, with the probes dormant.");
  Call call(record::choose_sessions(session, false), Fields().set("do", "stop"));
  return take_endings(call) ? 0 : 1;
}

int run_save(const Words& words) {
  record::RecordingOptions options;
  std::string session;
  std::vector<Flag> flags = {session_flag(session)};
  add_output_flags(flags, options);
  flags[1].description =
      "The file's name, as for `profile`. The default is the flight recorder's, with -1, -2 and so on.";
  parse_simple("save", words, flags,
               "Saves what a flight recorder holds (see --keep-last) as a finished recording. It goes on.");
  Call call(record::choose_sessions(session, true), request_for("save", options));
  return take_endings(call) ? 0 : 1;
}

int run_cancel(const Words& words) {
  std::string session;
  parse_simple("cancel", words, {session_flag(session)},
               "Stops a recording and removes its file. The program runs on.");
  const bool was_pending =
      !session.empty() && session.find('/') == std::string::npos && record::remove_pending_start(session);
  const auto is_it = [&](const std::string& name) { return record::without_rank(name) == session; };
  const bool is_fine = [&] {
    if (was_pending && std::ranges::none_of(record::SessionFolder().names(), is_it)) return true;
    Call call(record::choose_sessions(session, false), Fields().set("do", "cancel"));
    return take_answers(call, [](const Call::Answer&) {});
  }();
  if (is_fine) console::notice("The recording is cancelled.");
  return is_fine ? 0 : 1;
}

int run_shutdown(const Words& words) {
  std::string session;
  int signal = SIGTERM;
  parse_simple(
      "shutdown", words, {session_flag(session), kill_flag(signal)},
      "Ends a session, and its program as --kill says. A recording that is under way is finished first.");
  Call call(record::choose_sessions(session, false), Fields().set("do", "shutdown").set("signal", signal));
  const bool is_fine = take_endings(call);
  // The recorder itself waits 10 seconds for the program.
  if (!call.await_exit(15'000'000'000)) {
    console::warning("The recorder is still there. `timeloom sessions list` has its pid.");
  } else if (is_fine) {
    console::notice("The session has ended.");
  }
  return is_fine ? 0 : 1;
}

int run_sessions(const Words& words) {
  using report::Kind;
  report::StatsOptions options;
  bool has_header = true;
  std::vector<Flag> flags = table_flags(options);
  flags.push_back(boolean_flag("show-header", 'p', "With false, the table has no header.", has_header));
  const Words others =
      parse_or_help(words, flags, false,
                    "Lists your sessions on this host: those of `launch`, and of `profile` too.\n\nUsage: "
                    "timeloom sessions list [flags]\n\nFlags:\n",
                    "\nExamples:\n  timeloom sessions list\n  timeloom sessions list -f json\n");
  if (!others.empty() && others != Words{"list"}) {
    throw wrong_call("sessions can only list. Write `timeloom sessions list`.");
  }
  if (options.formats.empty() && !has_header) options.formats.emplace_back(report::Format());
  for (std::optional<report::Format>& format : options.formats) {
    if (format && !has_header) format->has_header = false;
  }
  const std::vector<record::FoundSession> sessions = record::list_sessions();
  if (sessions.empty()) console::notice("You have no session on this host. `timeloom launch` makes one.");
  report::print_alone(options, "sessions", [&]() -> report::Table {
    return {{{"Name"},
             {"State"},
             {"PID", Kind::id},
             {"Recorder PID", Kind::id},
             {"Age (s)", Kind::count},
             {"File", Kind::prose},
             {"Command"}},
            [&](const report::RowSink& sink) {
              for (const auto& [name, facts] : sessions) {
                const std::optional<int64_t> age = facts.integer("age");
                sink({name, age ? facts.get("state") : "no answer", facts.integer("program_pid"),
                      facts.integer("pid"), report::cell_if(age.has_value(), age.value_or(0) / 1'000'000'000),
                      facts.get("path"), facts.get("command")});
              }
            }};
  });
  return 0;
}

}  // namespace timeloom::cli
