// The recorder's part that starts, saves and ends its files.
#include <future>

#include "base/format.h"
#include "base/text.h"
#include "record/causal/experimenter.h"
#include "record/recorder.h"
#include "record/silence.h"

namespace timeloom::record {
namespace {

using trace::Nanos;

constexpr Nanos second = 1'000'000'000;

void write_windows(Recording& recording, Nanos end) {
  const std::span<const trace::Interval> windows = recording.capture.overlapping({0, end});
  const bool is_all = windows.size() == 1 && windows[0] == trace::Interval{0, trace::time_limit};
  for (const trace::Interval& window : is_all ? windows.first(0) : windows) {
    write_window(recording.writer, recording.host, {window.start, std::min(window.end, end)});
  }
}

}  // namespace

// The rings must not fill while we wait.
void Recorder::while_draining(const std::function<void()>& slow) {
  std::future<void> done = std::async(std::launch::async | std::launch::deferred, slow);
  while (done.wait_for(std::chrono::nanoseconds(std::min(cycle(), second / 200))) ==
         std::future_status::timeout) {
  }
  done.get();
}

void Recorder::set_resting(bool rests) {
  if (!rests && has_program_) recording_.awake_since = recording_.clock.now();
  recording_.is_resting = rests;
  tree_.follow_phase();
  // That wakes the threads that switch the vendors' libraries.
  tree_.request_flush(false);
}

void Recorder::start_collectors(pid_t primary) {
  cpu_.start(primary, file_->options().flight);
  metrics_.start(!has_perf_ && recording_.options.cpu.switches != CpuOptions::Scope::none);
}

void Recorder::start(std::unique_ptr<RecordingFile> file) {
  set_resting(false);
  if (has_program_) collect_device_records(false);
  file_ = std::move(file);
  segment_start_ = has_program_ ? recording_.clock.now() : 0;
  unflushed_words_ = 0;
  recording_.start_file(file_->options(), segment_start_,
                        [&output = file_->output()](std::string bytes) { output.append(std::move(bytes)); });
  if (has_program_) start_collectors(0);
  if (has_program_ && !recording_.summary) cpu_.look(false);
  int code = 0;
  const auto flush = [&] { code = file_->output().flush(); };
  has_program_ ? while_draining(flush) : flush();
  if (code == 0) return;
  const std::string path = file_->file().path();
  if (has_program_) stop();
  throw cannot_write(path, code);
}

Nanos Recorder::catch_up(bool ends_states) {
  collect_device_records(false);
  cpu_.look(ends_states);
  const Nanos asked = recording_.clock.now();
  // Names may be far behind while a large debug file is read.
  while (cpu_.written_until() < asked && recording_.clock.now() < asked + 5 * second) {
    poll(nullptr, 0, 1);
    cycle();
  }
  next_summary_ = 0;
  checkpoint(recording_.clock.now());
  return asked;
}

void Recorder::look() {
  catch_up(false);
  while_draining([this] { file_->output().flush(); });
}

Ending Recorder::save(NewOutput& to, const std::string& reason) {
  const Nanos asked = catch_up(true);
  std::vector<trace::Diagnostic> standing = recording_.standing;
  if (!reason.empty()) standing.push_back({"saved", text("This was saved because {}.", reason), "", false});
  // The stacks were taken a moment after that.
  const Nanos end = std::max(asked, std::min(cpu_.written_until(), recording_.clock.now())) - recording_.zero;
  Ending ending;
  while_draining([&] { ending = file_->save(end, standing, to); });
  ending.diagnostics = std::move(standing);
  return ending;
}

// What was launched before the end is kept whole.
void Recorder::await_device_work(Nanos end) {
  const Nanos deadline = recording_.clock.now() + second;
  for (collect_device_records(false); tree_.holds_back(end); collect_device_records(false)) {
    if (recording_.clock.now() < deadline) {
      poll(nullptr, 0, 5);
      continue;
    }
    return recording_.report(
        {"gpu_work_unfinished",
         "The GPU had not finished its work a second after the recording stopped, so its last "
         "work and calls are missing. Stop after a synchronisation.",
         trace::all_sources,
         true,
         1,
         {},
         {end, end}});
  }
}

Ending Recorder::stop() {
  recording_.capture.close(recording_.clock.now());
  const Nanos end = recording_.capture.end();
  metrics_.stop();
  await_device_work(end);
  while_draining(cpu_.begin_stop());
  cycle();
  cpu_.end_stop();
  recording_.ends_open_spans = true;
  tree_.checkpoint(recording_.clock.now());
  recording_.ends_open_spans = false;
  tree_.forget_captures();
  set_resting(true);
  recording_.process_count += tree_.size();
  return close_file(end, true);
}

std::optional<Ending> Recorder::finish() {
  tree_.look_for_deaths(true, true);
  receive_backlog();
  tree_.bury();
  collect_device_records(true);
  metrics_.stop();
  metrics_.fetch();
  const Nanos end = recording_.clock.now();
  tree_.finish(end);
  devices_.finish();
  cpu_.begin_stop()();
  cpu_.end_stop();
  metrics_.write();
  census_.clear();
  return file_ ? std::optional(close_file(end, false)) : std::nullopt;
}

Ending Recorder::close_file(Nanos end, bool goes_on) {
  metrics_.report_totals();
  recording_.flush_summary();
  trace::Writer& writer = recording_.writer;
  writer.flush();
  const uint64_t events = recording_.summary ? recording_.summary->take_event_count() : count_events(writer);
  if (const std::optional<trace::Diagnostic> missed = recording_.ranks.missed(recording_.options)) {
    recording_.report(*missed);
  }
  // For experiments, each name of a point is also tried as that of a function.
  if (experimenter_) {
    experimenter_->finish();
  } else {
    for (const trace::Diagnostic& news :
         recording_.functions.finish(writer.event_counts().contains(trace::function_source))) {
      recording_.report(news);
    }
  }
  if (const std::optional<trace::Diagnostic> throttled = recording_.throttle.describe()) {
    recording_.report(*throttled);
  }
  report_silence(recording_, end);
  recording_.flush_summary();
  write_windows(recording_, end);
  writer.checkpoint(end);
  writer.finish();

  const Nanos length = std::max<Nanos>(end - recording_.zero, 0);
  const std::string contents =
      text("{} from {} of {} in {}",
           experimenter_ ? count_of(experimenter_->count(), "experiment") : count_of(events, "event"),
           count_of(recording_.thread_count, "thread"), count_of(recording_.process_count, "process"),
           readable_time(length));
  std::vector<trace::Diagnostic> diagnostics = recording_.diagnostics;
  recording_.leave_file();
  const std::unique_ptr<RecordingFile> file = std::move(file_);
  Ending ending;
  const auto close = [&, standing = recording_.standing] {
    ending = file->close(length, contents, standing);
  };
  goes_on ? while_draining(close) : close();
  ending.diagnostics = std::move(diagnostics);
  ending.wants_stats = file->options().wants_stats;
  ending.overwrite = file->options().overwrite;
  ending.exports = file->options().exports;
  return ending;
}

}  // namespace timeloom::record
