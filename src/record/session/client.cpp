#include "record/session/client.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <set>

#include "base/console.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "record/session/address.h"

namespace timeloom::record {
namespace {

using trace::Nanos;

constexpr Nanos second = 1'000'000'000;

Nanos now() { return static_cast<Nanos>(wire::monotonic_ns()); }

// Nothing if the time is up.
std::optional<Fields> await_fields(const Fd& connection, Nanos deadline) {
  for (pollfd watched = {connection.get(), POLLIN, 0};; poll(&watched, 1, 100)) {
    if (std::optional<Fields> fields = receive_fields(connection); fields || now() >= deadline) return fields;
  }
}

std::string stale_message(const std::string& name) {
  return text(
      "the session {} has gone, as its recorder was killed. If its program runs on, `timeloom profile --pid` "
      "can still sample it.",
      name);
}

bool is_plain(const FoundSession& session) { return session.facts.integer("is_plain") == 1; }

}  // namespace

std::vector<FoundSession> list_sessions() {
  allow_many_files();
  const SessionFolder folder;
  std::vector<std::pair<std::string, Fd>> asked;
  for (const std::string& name : folder.names()) {
    Fd connection = folder.connect(name);
    if (!connection && errno == ECONNREFUSED && !name.starts_with("profile-")) {
      console::warning(stale_message(name));
    }
    if (!connection || !is_of_own_user(connection)) continue;
    send_fields(connection, Fields().set("do", "describe"));
    asked.emplace_back(name, std::move(connection));
  }
  const Nanos deadline = now() + 3 * second;
  std::vector<FoundSession> found;
  for (const auto& [name, connection] : asked) {
    const std::optional<Fields> facts =
        await_fields(connection, deadline) ? await_fields(connection, deadline + second) : std::nullopt;
    if (!facts || !facts->items().empty()) found.push_back({name, facts.value_or(Fields())});
  }
  return found;
}

std::vector<std::string> choose_sessions(const std::string& given, bool takes_plain) {
  std::vector<std::string> chosen = SessionFolder().names();
  std::erase_if(chosen,
                [&](const std::string& name) { return name != given && without_rank(name) != given; });
  if (!chosen.empty()) return chosen;

  std::vector<std::string> names;
  std::set<std::string> jobs;
  for (const FoundSession& session : list_sessions()) {
    names.push_back(session.name);
    const bool matches = given.empty()
                             ? takes_plain || !is_plain(session)
                             : session.facts.get("pid") == given || session.facts.get("program_pid") == given;
    if (!matches) continue;
    chosen.push_back(session.name);
    const bool is_named_rank = without_rank(session.name) != session.name;
    jobs.emplace(is_named_rank || session.facts.get("job").empty() ? without_rank(session.name)
                                                                   : session.facts.get("job"));
  }
  if (jobs.size() == 1) return chosen;
  if (!chosen.empty()) {
    throw wrong_call(text("there are several sessions: {}. Name one with --session.", first_few(chosen)));
  }
  if (given.empty() && !names.empty()) {
    throw Error(text("a plain `profile` is reached only by its name. Add --session {}.", names[0]));
  }
  const std::string others =
      names.empty() ? "" : text(" You have {}.{}", first_few(names), suggestion(given, names));
  throw Error(
      text("you have no session{} on this host. Its program may have ended, or be another user's.{} "
           "`timeloom launch --session-new NAME PROGRAM` makes one.",
           given.empty() ? "" : " " + given, others));
}

Call::Call(const std::vector<std::string>& sessions, const Fields& request) : deadline_(now() + 10 * second) {
  allow_many_files();
  const SessionFolder folder;
  for (const std::string& name : sessions) {
    Line& line = lines_.emplace_back(name);
    line.connection = folder.connect(name);
    if (const int code = errno; !line.connection) {
      line.error =
          code == ECONNREFUSED
              ? stale_message(name)
              : text("cannot reach the session {}: {}. `timeloom sessions list` has those that there are.",
                     name, errno_text(code));
    } else if (!is_of_own_user(line.connection)) {
      line.error = text("the session {} is another user's. Run the command as that user.", name);
    } else {
      send_fields(line.connection, request);
    }
  }
}

std::vector<Call::Answer> Call::answers() {
  std::vector<Answer> all;
  for (Line& line : lines_) {
    if (line.error.empty() && !std::exchange(line.is_taken, true) &&
        !await_fields(line.connection, deadline_)) {
      line.error = text(
          "the session {} does not answer. Its recorder is stopped, or waits for a file system. Nothing was "
          "done, so try again later.",
          line.session);
      line.connection = Fd();
    }
    Fields fields =
        line.error.empty() ? await_fields(line.connection, trace::time_limit).value_or(Fields()) : Fields();
    if (line.error.empty() && fields.items().empty()) {
      line.error =
          text("the session {} ended before it answered. What it had recorded is in its file.", line.session);
    } else if (!fields.get("error").empty()) {
      line.error = text("the session {} refuses: {}", line.session, fields.get("error"));
    }
    all.push_back({line.session, std::move(fields), line.error});
  }
  std::erase_if(lines_, [](const Line& line) { return !line.error.empty(); });
  return all;
}

bool Call::await_exit(Nanos patience) {
  const Nanos deadline = now() + patience;
  return std::ranges::all_of(
      lines_, [deadline](const Line& line) { return await_fields(line.connection, deadline).has_value(); });
}

void leave_pending_start(const std::string& name, const RecordingOptions& options) {
  const SessionFolder folder;
  if (folder.connect(name)) {
    throw Error(text("the session {0} exists. Use `timeloom start --session {0}` for it.", name));
  }
  const std::string path = folder.pending_path(name);
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600));
  if (const int code = file ? write_all(file.get(), encode_fields(fields_of(options))) : errno) {
    throw Error(text("cannot write {}: {}. Set {} to a folder with room in it.", path, errno_text(code),
                     sessions_variable));
  }
}

bool remove_pending_start(const std::string& name) {
  return unlink(SessionFolder().pending_path(name).c_str()) == 0;
}

}  // namespace timeloom::record
