#include "base/console.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "serve/viewer.h"
#include "trace/diagnostic.h"

namespace timeloom::cli {
namespace {

constexpr std::string_view help_start =
    R"(Shows a trace in the browser: a summary, the timeline, every report, and SQL. FILE is anything that
`timeloom stats` reads, and may still be being recorded. The address goes to the standard output. Only this
machine can reach it, and only with the token in it.

Usage: timeloom view [flags] FILE...

Flags:
)";

constexpr std::string_view examples = R"(
Examples:
  timeloom view run.tloom
  timeloom view --baseline before.tloom after.tloom
  timeloom view --port 8642 --no-open job/       (on a cluster; then `ssh -N -L 8642:127.0.0.1:8642 HOST` at home)
  timeloom export -t html run.tloom              (the same page as one file, to send to someone)
)";

}  // namespace

int run_view(const Words& words) {
  serve::ViewOptions options;
  bool stays_closed = false;
  bool is_quiet = false;
  const auto set_port = [&options](const std::string& value) {
    const int64_t port = parse_integer(value).value_or(-1);
    if (port < 0 || port > UINT16_MAX) {
      throw wrong_call(text("--port cannot be \"{}\". Give a number up to 65535.", value));
    }
    options.port = static_cast<uint16_t>(port);
  };
  const auto set_baseline = [&options](const std::string& value) {
    if (value.empty()) throw wrong_call("--baseline needs the file or the folder of the earlier run.");
    options.baseline = value;
  };
  const std::vector<Flag> flags = {
      value_flag("baseline", 0, "BEFORE", "Add a page that says what changed since this run, as `diff` does.",
                 set_baseline),
      value_flag("port", 'p', "N", "The port to listen on. The default is any that is free.", set_port),
      boolean_flag("no-open", 0, "Start no browser. Otherwise $BROWSER is started, or on a desktop xdg-open.",
                   stays_closed),
      boolean_flag("quiet", 'q', "No notices or progress. Warnings still show.", is_quiet)};
  options.paths = parse_or_help(words, flags, false, help_start, examples);
  if (options.paths.empty()) {
    throw wrong_call("no file was given. Name a recording: `timeloom view run.tloom`.");
  }
  console::set_quiet(is_quiet);
  options.opens_browser = !stays_closed;
  const auto open = [](const Words& paths) {
    trace::Run run = open_files(paths).run;
    for (const trace::Diagnostic& found : file_diagnostics(run)) say(found);
    return run;
  };
  serve::view(options, open, [](const std::string& url) { print(url + "\n"); });
}

}  // namespace timeloom::cli
