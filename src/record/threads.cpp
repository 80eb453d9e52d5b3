#include "record/threads.h"

#include "base/format.h"
#include "record/proc.h"
#include "trace/standard_types.h"

namespace timeloom::record {

Thread::Thread(Recording& recording, trace::TrackId process, const wire::ThreadNews& start)
    : recording_(recording), handle_(start.handle), tid_(start.tid), serial_(start.serial) {
  const trace::Nanos time = recording.clock.to_nanos(start.time);
  trace::Track track{trace::track_kind::thread, std::string(fixed_text(start.name)), process};
  track.attributes.set("tid", tid_).set("start", time);
  track_ = recording.writer.add_track(std::move(track));
  ++recording.thread_count;
  // The first thread of a process was not created by pthread_create.
  if (serial_ > 1) write_link(trace::link_kind::thread_start, trace::LinkEnd::effect, time);
}

void Thread::write_link(const char* kind, trace::LinkEnd link_end, trace::Nanos time) {
  const trace::Type type = {
      "thread", kind, trace::Shape::instant, {}, {trace::link_column("thread", kind, link_end)}};
  recording_.add(recording_.writer.declare(type), {track_, time, time, recording_.writer.intern(kind)},
                 &handle_);
}

void Thread::set_name(std::string_view name, bool is_given) {
  if (name.empty() || (has_given_name_ && !is_given)) return;
  has_given_name_ = is_given;
  if (recording_.writer.track(track_).name != name) recording_.writer.edit_track(track_).name = name;
}

void Thread::end(trace::Nanos time) {
  if (std::exchange(has_ended_, true)) return;
  recording_.writer.edit_track(track_).attributes.set("end", time);
  if (serial_ > 1) write_link(trace::link_kind::thread_exit, trace::LinkEnd::cause, time);
}

std::shared_ptr<Thread> Threads::start(const wire::ThreadNews& news) {
  std::shared_ptr<Thread>& thread = by_serial_[news.serial];
  if (!thread) thread = std::make_shared<Thread>(recording_, process_, news);
  return thread;
}

void Threads::rename(const wire::ThreadNews& news, std::string name) {
  renames_.push_back({news, std::move(name)});
}

// Handles and tids are reused, so the thread is the one that lived at the time. One that its creator names
// may start a moment after that.
bool Threads::apply(const Rename& rename) {
  const trace::Nanos time = recording_.clock.to_nanos(rename.news.time);
  for (const auto& [serial, thread] : by_serial_) {
    if (rename.news.handle != 0 ? thread->handle_ != rename.news.handle : thread->tid_ != rename.news.tid) {
      continue;
    }
    if (recording_.writer.track(thread->track_).attributes.integer("end").value_or(time) < time) continue;
    thread->set_name(rename.name, true);
    return true;
  }
  return false;
}

void Threads::apply_names() {
  constexpr int max_tries = 50;
  for (Rename& rename : std::exchange(renames_, {})) {
    if (!apply(rename) && ++rename.tries < max_tries) renames_.push_back(std::move(rename));
  }
}

void Threads::read_names(pid_t pid, bool of_all) {
  for (const auto& [serial, thread] : by_serial_) {
    if (thread->has_ended_ || (std::exchange(thread->name_was_read_, true) && !of_all)) continue;
    thread->set_name(read_line(text("/proc/{}/task/{}/comm", pid, thread->tid_)), false);
  }
}

void Threads::set_open(OpenByTrack& open, trace::Nanos now) {
  for (const auto& [serial, thread] : by_serial_) {
    recording_.set_open(thread->track_, std::move(open[thread->track_]), now);
  }
}

void Threads::end_all(trace::Nanos time) {
  for (const auto& [serial, thread] : by_serial_) thread->end(time);
}

void Threads::tidy() {
  std::erase_if(by_serial_, [](const auto& entry) { return entry.second.use_count() == 1; });
}

}  // namespace timeloom::record
