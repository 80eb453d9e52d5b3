#include "record/session/session.h"

// Only the requests are wanted here.
#define TIMELOOM_DISABLE
#include <timeloom/annotate.h>
#include <unistd.h>

#include "base/console.h"
#include "base/format.h"
#include "base/text.h"
#include "record/causal/experimenter.h"
#include "record/proc.h"
#include "trace/secrets.h"

namespace timeloom::record {
namespace {

using trace::Nanos;

constexpr Nanos second = 1'000'000'000;

std::string absolute(const std::string& path) {
  return path.starts_with('/') ? path : text("{}/{}", link_target("/proc/self/cwd"), path);
}

Fields answer_with(Ending ending) {
  ending.path = absolute(ending.path);
  return fields_of(ending);
}

}  // namespace

Session::Session(const Options& options) : options_(options) {
  try {
    if (!options.causal) control_.emplace(options);
  } catch (const Error&) {
    // A plain recording does well without.
    if (options.starts_later || !options.session.empty()) throw;
  }
  recorder_ = std::make_unique<Recorder>(options);
  origin_ = recorder_->origin();
}

void Session::start_first() {
  if (!options_.starts_later) {
    start(options_);
    is_first_of_profile_ = true;
  } else if (!options_.session.empty()) {
    pending_start_ = SessionFolder().pending_path(options_.session);
    if (const auto pending = read_file(pending_start_)) start(recording_options_in(decode_fields(*pending)));
  }
}

void Session::note_running(pid_t program) {
  program_ = program;
  if (RecordingFile* file = recorder_->file()) return file->file().keep();
  if (!control_ || own_membership().rank.value_or(0) != 0) return;
  console::notice(text("The probes are dormant. `timeloom start --session {}` starts a recording.",
                       without_rank(control_->name())));
}

bool Session::wait(Nanos pause, int descriptor) const {
  std::vector<pollfd> watched = {{descriptor, POLLIN, 0}};
  if (recorder_) recorder_->add_descriptors(watched);
  if (control_) control_->add_descriptors(watched);
  const timespec timeout = {0, std::clamp<Nanos>(pause, 0, second - 1)};
  ppoll(watched.data(), watched.size(), &timeout, nullptr);
  return watched[0].revents != 0;
}

void Session::guarded(const std::function<void()>& act) {
  if (!recorder_) return;
  const std::string path = recorder_->file() != nullptr ? recorder_->file()->file().path() : "";
  try {
    act();
  } catch (const std::exception& failure) {
    recorder_.reset();
    conclude({path,
              {},
              text("the recorder failed: {}. The program runs on{}.", failure.what(),
                   path.empty() ? "" : text(", and {} opens", path)),
              false});
  }
}

Nanos Session::step() {
  Nanos pause = second / 10;
  guarded([&] { pause = record(); });
  for (const Received& request : recorder_ ? recorder_->take_requests() : std::vector<Received>()) {
    serve(request);
    pause = 0;
  }
  if (auto request = control_ ? control_->next() : std::nullopt) {
    serve(std::move(*request));
    pause = 0;
  }
  return pause;
}

Nanos Session::record() {
  const Nanos pause = recorder_->cycle();
  if (recorder_->file() == nullptr) return pause;
  if (const std::optional<std::string> reason = recorder_->triggers().take_due(now())) {
    save_unasked(*reason);
    if (recorder_->triggers().is_used_up()) {
      console::warning(
          "Triggers now save no more, as --max-saves is reached. A command or a signal still does.");
    }
  }
  const Capture& capture = recorder_->capture();
  const Experimenter* experimenter = recorder_->experimenter();
  const bool ends_early = options_.capture.duration && experimenter != nullptr && experimenter->is_settled();
  const Nanos to_end = ends_early ? 0 : capture.end() - now();
  if (rank_windows_ && capture.was_triggered()) rank_windows_->show(true);
  if (to_end > 0 && recorder_->file()->output().error() == 0) return std::min(pause, to_end);
  // The time of a `start` ends only its recording.
  if (to_end <= 0 && capture.shuts_down() && (is_first_of_profile_ || capture.was_ended_by_range())) {
    shutdown_ = {options_.kill_signal, true};
  }
  is_first_of_profile_ && (options_.session.empty() || shutdown_) ? finish() : conclude(recorder_->stop());
  return 0;
}

void Session::finish() {
  guarded([this] {
    if (std::optional<Ending> ending = recorder_->finish()) conclude(std::move(*ending));
  });
  recorder_.reset();
}

void Session::conclude(Ending ending) {
  is_first_of_profile_ = false;
  // Until now, other ranks may still have had to read it.
  if (!pending_start_.empty()) unlink(std::exchange(pending_start_, "").c_str());
  if (rank_windows_) rank_windows_->show(false);
  const bool was_quiet = std::exchange(is_quiet_, false);
  if (!was_quiet) say(ending);
  bool is_told = false;
  for (const Fd& connection : std::exchange(awaiting_end_, {})) {
    is_told |= send_fields(connection, answer_with(ending));
  }
  if (!is_told) {
    untold_ = std::move(ending);
  } else if (!was_quiet) {
    untold_.reset();
  }
}

RecordingFile& Session::current() {
  if (recorder_ && recorder_->file() != nullptr) return *recorder_->file();
  throw Error("it is not recording. `timeloom start` starts a recording.");
}

void Session::start(RecordingOptions options) {
  if (!recorder_) {
    throw Error(
        "its recording is over, and its probes are off for good. Use `timeloom launch` for several "
        "recordings.");
  }
  if (RecordingFile* file = recorder_->file()) {
    throw Error(
        text("it is already recording, into {}. `timeloom stop` ends that.", absolute(file->file().path())));
  }
  if (options.flight.is_on() && options_.is_summary) {
    throw wrong_call(
        "--keep-last does not go with --mode=summary, whose file stays small anyway. Leave out one.");
  }
  if (options.capture.trigger == CaptureOptions::Trigger::nvtx && options_.capture.range.empty()) {
    throw wrong_call(
        "--capture-range=nvtx needs the range's name from the start. Give -p RANGE to `timeloom launch`.");
  }
  options.capture.range = options_.capture.range;
  options.capture.domain = options_.capture.domain;
  // With no name of its own it takes that of `launch`, and a command's folder serves only if there is none.
  const bool is_ours = options.folder.empty() ? options.output.empty() || options.output == options_.output
                                              : options.output.empty() && !options_.output.empty();
  const bool is_numbered = options_.output.empty() || options_.output.find("%n") != std::string::npos;
  auto file = !is_ours ? std::make_unique<NewOutput>(options.output, options.overwrite, options.folder)
              : default_name_ && !is_numbered
                  ? std::make_unique<NewOutput>(NewOutput::After{default_name_->first, default_name_->second})
                  : std::make_unique<NewOutput>(options_.output, options_.overwrite || options.overwrite);
  if (is_ours && !default_name_) default_name_ = {file->name(), file->is_of_rank()};
  rank_windows_.emplace(file->is_of_rank() ? file->path() : "");
  recorder_->start(std::make_unique<RecordingFile>(std::move(options), std::move(file)));
  started_at_ = now();
  if (program_ != 0) current().file().keep();
}

Ending Session::save(const RecordingOptions& where, const std::string& reason) {
  RecordingFile& file = current();
  if (!file.options().flight.is_on()) {
    throw Error(text("it has no --keep-last, so all of it is in {}, which opens while it grows.",
                     absolute(file.file().path())));
  }
  const auto to =
      where.output.empty()
          ? std::make_unique<NewOutput>(NewOutput::After{file.file().name(), file.file().is_of_rank()})
          : std::make_unique<NewOutput>(where.output, where.overwrite, where.folder);
  if (absolute(to->path()) == absolute(file.file().path())) {
    throw Error(text("{} is the flight recorder's own file. Choose another name with -o.", to->path()));
  }
  Ending ending = recorder_->save(*to, reason);
  console::notice(reason.empty() ? ending.verdict : text("{} That is because {}.", ending.verdict, reason));
  return ending;
}

void Session::save_unasked(const std::string& reason) {
  try {
    save({}, reason);
  } catch (const Error& error) {
    console::warning(text("The flight recorder was not saved, and goes on: {}", error.what()));
  }
}

bool Session::take_signal(int number) {
  const RecordingFile* file = recorder_ ? recorder_->file() : nullptr;
  if (file == nullptr || !file->options().flight.is_on() || file->options().flight.signal != number) {
    return false;
  }
  guarded([&] { save_unasked(text("Timeloom got signal {}", number)); });
  return true;
}

void Session::cancel() {
  const std::string path = current().file().path();
  const bool is_ours = current().file().has_its_name();
  recorder_->stop();
  if (is_ours) unlink(path.c_str());
  conclude({.verdict = text("The recording was cancelled, and {} is removed.", path)});
  untold_.reset();
}

Fields Session::describe() {
  RecordingFile* file = recorder_ ? recorder_->file() : nullptr;
  Fields fields;
  fields.set("pid", getpid())
      .set("program_pid", program_)
      .set("age", now())
      .set("command", trace::shareable_command(options_.command).substr(0, 1000))
      .set("is_plain", options_.session.empty() && !options_.starts_later ? 1 : 0)
      .set("state", !recorder_                       ? "over"
                    : file == nullptr                ? "dormant"
                    : file->options().flight.is_on() ? "flight recorder"
                                                     : "recording");
  if (file != nullptr) {
    fields.set("path", absolute(file->file().path())).set("recording_for", now() - started_at_);
  }
  own_membership().add_to(fields);
  return fields;
}

// Nothing if the answer comes with the end of the recording.
std::optional<Fields> Session::answer(ControlSocket::Request& request) {
  const std::string_view what = request.fields.get("do");
  const bool is_recording = recorder_ && recorder_->file() != nullptr;
  if (what == "start") {
    RecordingOptions options = recording_options_in(request.fields);
    if (!options.flight.is_on() && options.max_bytes == 0 && !request.fields.integer("is_quiet")) {
      options.flight = options_.flight;
      options.max_bytes = options_.max_bytes;
    }
    start(options);
    is_quiet_ = request.fields.integer("is_quiet").has_value();
    if (request.fields.integer("waits")) awaiting_end_.push_back(duplicate(request.connection));
  } else if (what == "stop" && !is_recording && untold_) {
    const auto ending = std::move(*untold_);
    untold_.reset();
    return answer_with(ending);
  } else if (what == "stop") {
    current();
    awaiting_end_.push_back(std::move(request.connection));
    guarded([this] { conclude(recorder_->stop()); });
    return std::nullopt;
  } else if (what == "save") {
    return answer_with(save(recording_options_in(request.fields), ""));
  } else if (what == "cancel") {
    cancel();
  } else if (what == "look") {
    if (is_recording) guarded([this] { recorder_->look(); });
  } else if (what == "shutdown") {
    shutdown_ = {static_cast<int>(request.fields.integer("signal").value_or(SIGTERM)), false};
    awaiting_exit_.push_back(duplicate(request.connection));
    if (is_recording) awaiting_end_.push_back(std::move(request.connection));
    finish();
    if (is_recording) return std::nullopt;
  } else if (what != "describe") {
    throw Error(
        text("it is of Timeloom " TIMELOOM_VERSION ", which has no \"{}\". Launch the program again.", what));
  }
  return describe();
}

void Session::serve(ControlSocket::Request request) {
  try {
    if (const std::optional<Fields> fields = answer(request)) send_fields(request.connection, *fields);
  } catch (const std::exception& error) {
    send_fields(request.connection, Fields().set("error", error.what()));
  }
}

void Session::serve(const Received& request) {
  bool is_done = true;
  try {
    if (options_.causal) throw Error("it runs experiments.");
    if (!request.path.empty() && request.user != geteuid()) {
      throw Error("a process of another user cannot name a file. Leave out the name.");
    }
    RecordingOptions options = {
        .output = request.path, .flight = options_.flight, .max_bytes = options_.max_bytes};
    if (!request.path.empty()) options.folder = link_target(text("/proc/{}/cwd", request.sender));
    if (request.message.value == TIMELOOM_START_RECORDING) {
      start(options);
    } else if (request.message.value == TIMELOOM_SAVE_RECORDING) {
      save(options, "");
    } else {
      current();
      guarded([this] { conclude(recorder_->stop()); });
      is_done = !untold_ || untold_->is_whole;
    }
  } catch (const std::exception& error) {
    console::warning(text("The session refused a request of the program: {}", error.what()));
    is_done = false;
  }
  reply(request.connection, is_done ? "\1" : std::string_view("\0", 1), {});
}

}  // namespace timeloom::record
