#include "record/session/glance.h"

#include <unistd.h>

#include <filesystem>

#include "base/console.h"
#include "base/error.h"
#include "base/format.h"
#include "record/profile.h"
#include "record/session/client.h"

namespace timeloom::record {
namespace {

// Long enough for a sample of each thread that runs.
constexpr trace::Nanos moment = 300'000'000;

// A file can be read whatever is wrong with the sessions' folder.
std::vector<FoundSession> sessions_if_any() {
  try {
    return list_sessions();
  } catch (const Error&) {
    return {};
  }
}

bool is_same_file(const std::string& one, const std::string& other) {
  std::error_code ignored;
  return std::filesystem::equivalent(one, other, ignored);
}

std::vector<Call::Answer> without_failures(std::vector<Call::Answer> answers) {
  std::erase_if(answers, [](const Call::Answer& answer) {
    if (!answer.error.empty()) console::warning(answer.error);
    return !answer.error.empty();
  });
  return answers;
}

}  // namespace

Glance::~Glance() {
  if (std::error_code ignored; !scratch_.empty()) std::filesystem::remove_all(scratch_, ignored);
}

const std::string& Glance::scratch_folder() {
  if (!scratch_.empty()) return scratch_;
  std::string pattern = std::filesystem::absolute(temporary_folder() + "/timeloom-where-XXXXXX");
  if (mkdtemp(pattern.data()) == nullptr) {
    throw Error(text("cannot make a folder in {}: {}. Set TMPDIR to another place.", temporary_folder(),
                     errno_text(errno)));
  }
  return scratch_ = pattern;
}

Glance::Paths Glance::at_files(const Paths& files) {
  std::vector<std::string> writers;
  for (const FoundSession& session : sessions_if_any()) {
    const std::string path(session.facts.get("path"));
    const auto holds_it = [&](const std::string& file) {
      return is_same_file(file, path) || is_same_file(file, folder_of(path));
    };
    if (!path.empty() && std::ranges::any_of(files, holds_it)) writers.push_back(session.name);
  }
  if (!writers.empty()) without_failures(Call(writers, Fields().set("do", "look")).answers());
  return files;
}

Glance::Paths Glance::at_session(const std::string& given) {
  return at_sessions(choose_sessions(given, true));
}

Glance::Paths Glance::at_sessions(const std::vector<std::string>& names) {
  Paths paths;
  std::vector<std::string> dormant;
  for (const Call::Answer& answer : without_failures(Call(names, Fields().set("do", "look")).answers())) {
    const std::string_view path = answer.fields.get("path");
    (path.empty() ? dormant : paths).emplace_back(path.empty() ? answer.session : path);
  }
  if (!dormant.empty()) {
    console::notice("The probes were dormant, so ranges and calls that began before now are not known.");
    const RecordingOptions options = {
        .output = "%p", .folder = scratch_folder(), .capture = {.duration = moment}};
    Call call(dormant, fields_of(options).set("do", "start").set("waits", 1).set("is_quiet", 1));
    without_failures(call.answers());
    for (const Call::Answer& answer : without_failures(call.answers())) {
      paths.emplace_back(answer.fields.get("path"));
    }
  }
  if (paths.empty()) {
    throw Error("no session could be looked at. Try `timeloom where --pid` with its program's pid.");
  }
  return paths;
}

Glance::Paths Glance::at_processes(const std::vector<pid_t>& pids) {
  std::vector<std::string> names;
  for (const FoundSession& session : sessions_if_any()) {
    const bool is_wanted = std::ranges::count(pids, session.facts.integer("program_pid").value_or(0)) > 0;
    if (is_wanted && session.facts.get("state") != "over") names.push_back(session.name);
  }
  if (names.size() == pids.size()) return at_sessions(names);

  Options options;
  options.pids = pids;
  prepare_attach(options);
  options.notes.clear();
  options.output = "%p";
  options.folder = scratch_folder();
  options.capture.duration = moment;
  options.metrics_frequency = 0;
  const Outcome outcome = attach(options, true);
  if (!outcome.ending) throw Error("the look at the program was stopped by another command. Try again.");
  if (!outcome.ending->is_whole) throw Error(outcome.ending->verdict);
  for (const trace::Diagnostic& diagnostic : outcome.ending->diagnostics) {
    if (diagnostic.name.ends_with("_denied") || diagnostic.name == "ptrace_refused") say(diagnostic);
  }
  return {outcome.ending->path};
}

}  // namespace timeloom::record
