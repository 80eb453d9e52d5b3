#include <sys/stat.h>

#include <numeric>

#include "base/console.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/function_flags.h"
#include "export/output.h"
#include "instrument/rewrite.h"
#include "report/destination.h"

namespace timeloom::cli {
namespace {

using instrument::Outcome;

constexpr std::string_view help_start =
    R"(Writes a copy of a program or a shared library, in which every call of the chosen functions can be timed.
`timeloom profile` records them with no more flags. Run alone, it behaves as the original does. With
TIMELOOM_OUTPUT=NAME in its environment it starts the `timeloom` on the PATH, with the flags in TIMELOOM_FLAGS.

Usage: timeloom instrument [flags] -o OUT BINARY
       timeloom instrument [flags] --dry-run BINARY

Flags:
)";

constexpr std::string_view examples = R"(
Examples:
  timeloom instrument -o app.inst ./app
  timeloom instrument --include '^solver::' --exclude 'operator' -o lib/libsolver.so /opt/lib/libsolver.so
  timeloom instrument --instrument-from sampled.tloom --dry-run ./app
  TIMELOOM_OUTPUT=run ./app.inst input.dat
)";

std::string totals_of(const instrument::Plan& plan) {
  const size_t hooked = plan.count(Outcome::hooked);
  const auto digits = [](size_t count) { return group_digits(std::to_string(count)); };
  return text("{} patched, {} skipped as unsafe, {}{} left out", count_of(plan.patched.size(), "function"),
              digits(plan.count(Outcome::skipped)),
              hooked > 0 ? digits(hooked) + " with the compiler's hooks, " : "",
              digits(plan.count(Outcome::left_out)));
}

void check_output(const std::string& input, const std::string& output, bool overwrite) {
  struct stat ours{};
  struct stat theirs{};
  if (stat(output.c_str(), &theirs) == 0 && stat(input.c_str(), &ours) == 0 && ours.st_dev == theirs.st_dev &&
      ours.st_ino == theirs.st_ino) {
    throw wrong_call(
        text("{} is the input itself, which is never changed. Choose another name with -o.", output));
  }
  if (is_folder(output) || exports::is_stream(output) || output.ends_with(".gz")) {
    throw wrong_call(
        text("-o cannot be {}, which is a folder, a stream or compressed. Give the name of the new program "
             "or library.",
             output));
  }
  report::check_output_file(output, overwrite);
}

void write_rewritten(const std::string& input, const std::string& output, const instrument::Choice& choice,
                     const Words& debug_folders, std::optional<instrument::Patching> patching) {
  const instrument::Image image = instrument::open_original(input);
  instrument::Functions functions(image, debug_folders);
  const instrument::Plan plan = make_plan(image, functions, choice);
  if (plan.patched.empty()) {
    image.refuse(
        plan.count(Outcome::hooked) > 0
            ? "it is built with -finstrument-functions, so `timeloom profile` records it as it is."
            : text("{}. --dry-run lists them, with the reason for each, and --include names those to take.",
                   plan.count(Outcome::skipped) > 0 ? "none of the chosen functions can be patched safely"
                                                    : "none of its functions matches"));
  }
  using enum instrument::Patching;
  exports::Output file(output, false);
  file.write(rewrite(image, functions, plan, patching.value_or(functions.has_lines() ? at_load : in_file)));
  struct stat status{};
  stat(input.c_str(), &status);
  chmod(file.temporary_path().c_str(), (status.st_mode & ACCESSPERMS) | S_IWUSR);
  file.commit();
  console::notice(text("Wrote {}: {}.", output, totals_of(plan)));
  if ((status.st_mode & (S_ISUID | S_ISGID)) != 0) {
    console::warning(text("{} is not setuid or setgid, as {} is.", output, input));
  }
}

}  // namespace

void print_dry_run(const std::string& path, const instrument::Choice& choice, const Words& debug_folders,
                   const report::StatsOptions& options) {
  const instrument::Image image = instrument::open_original(path);
  instrument::Functions functions(image, debug_folders);
  const instrument::Plan plan = make_plan(image, functions, choice);
  std::vector<size_t> all(plan.outcomes.size());
  std::iota(all.begin(), all.end(), 0);
  const Words names = functions.shown_names(all);
  const auto rows = [&](const report::RowSink& sink) {
    constexpr std::array statuses = {"left out", "skipped", "patched", "hooked"};
    for (const size_t i : all) {
      const auto& [status, remark] = plan.outcomes[i];
      const instrument::Span code = functions.all()[i].code;
      sink({statuses.at(status), report::hexadecimal(code.start), code.size(), names[i],
            remark != nullptr ? remark : ""});
    }
  };
  print_alone(options, "functions", [&] {
    return report::Table{{{"Status"},
                          {"Address"},
                          {"Size", report::Kind::count, "B"},
                          {"Name"},
                          {"Reason", report::Kind::prose}},
                         rows};
  });
  console::notice(text("{}: {}.", path, totals_of(plan)));
  if (plan.count(Outcome::left_out) == all.size()) console::warning("No function matches.");
}

int run_instrument(const Words& words) {
  FunctionFlags chosen;
  report::StatsOptions table;
  std::string output;
  Words debug_folders;
  std::optional<instrument::Patching> patching;
  bool overwrite = false;
  bool is_dry_run = false;
  std::vector<Flag> flags = {
      value_flag("output", 'o', "OUT", "The new file.", [&](const std::string& value) { output = value; }),
      boolean_flag("force-overwrite", 'f', "Replace it if it exists.", overwrite),
      boolean_flag("dry-run", 0,
                   "List each function as patched, skipped or left out, with the reason. Write nothing.",
                   is_dry_run),
      value_flag("format", 0, "FORMAT",
                 "That of the list: column (the default), csv, json and the others of `stats`.",
                 [&](const std::string& value) { table.formats = {report::parse_format(value)}; })};
  chosen.add_to(flags, false);
  flags.push_back(value_flag(
      "patch", 0, "WHEN",
      "file writes the jumps into the code. load has a recorder write them as the file loads, which keeps a "
      "debugger's breakpoints on lines safe. The default is load if there is debug information.",
      [&](const std::string& value) {
        patching = static_cast<instrument::Patching>(choose("patch", value, {"file", "load"}));
      }));
  flags.push_back(value_flag("debug-symbols", 0, "FOLDERS",
                             "Where separate debug files are, with colons between.",
                             [&](const std::string& value) { debug_folders = split_escaped(value, ':'); }));
  const Words files = parse_or_help(words, flags, false, help_start, examples);
  if (files.size() != 1 || (output.empty() && !is_dry_run)) {
    throw wrong_call(
        "instrument takes one file, and -o or --dry-run: `timeloom instrument -o app.inst ./app`.");
  }
  if (!is_dry_run) check_output(files[0], output, overwrite);
  const std::shared_ptr<instrument::Choice> given = chosen.settle();
  const instrument::Choice usual;
  is_dry_run ? print_dry_run(files[0], given ? *given : usual, debug_folders, table)
             : write_rewritten(files[0], output, given ? *given : usual, debug_folders, patching);
  return 0;
}

}  // namespace timeloom::cli
