#include "record/threads.h"

#include "base/format.h"
#include "record/proc.h"
#include "trace/standard_types.h"

namespace timeloom::record {

Thread::Thread(std::shared_ptr<ProcessTrack> process, uint32_t tid)
    : recording_(process->recording), process_(std::move(process)), tid_(tid) {
  trace::Track track{trace::track_kind::thread, "", process_->id};
  track.attributes.set("tid", tid_);
  track_ = recording_.writer.add_track(std::move(track));
  ++recording_.thread_count;
}

void Thread::begin(const wire::ThreadNews& start) {
  handle_ = start.handle;
  serial_ = start.serial;
  const trace::Nanos time = recording_.clock.to_nanos(start.time);
  trace::Track& track = recording_.writer.edit_track(track_);
  track.name = fixed_text(start.name);
  track.attributes.set("start", time);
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
  if (end_) return;
  end_ = time;
  recording_.writer.edit_track(track_).attributes.set("end", time);
  if (serial_ > 1) write_link(trace::link_kind::thread_exit, trace::LinkEnd::cause, time);
}

void Thread::note_gone(trace::Nanos time) {
  is_gone_ = true;
  if (serial_ == 0) end(time);
}

void Thread::add_times(const ThreadTimes& times) {
  if (!times_) {
    // A first thread has run before its probe started, and one with no probe has no known start.
    const trace::Nanos latest = times.time - static_cast<trace::Nanos>(times.running_ns + times.waiting_ns);
    times_ = {std::min(recording_.writer.track(track_).attributes.integer("start").value_or(latest), latest)};
  }
  if (times.time <= times_->time || times.running_ns < times_->running_ns) return;
  const ThreadTimes before = *times_;
  times_ = times;
  times_->cpu = times.cpu ? times.cpu : before.cpu;
  const std::array<uint64_t, 4> values = {times_->cpu.value_or(trace::unknown_cpu),
                                          times.running_ns - before.running_ns,
                                          times.waiting_ns - std::min(times.waiting_ns, before.waiting_ns),
                                          times.turns - std::min(times.turns, before.turns)};
  const trace::Nanos start = std::max<trace::Nanos>(before.time, 0);
  // Sums cannot be cut at the edge of a window.
  if (start < recording_.awake_since || recording_.capture.overlapping({times.time, times.time}).empty()) {
    return;
  }
  recording_.add_whole(recording_.writer.declare(trace::thread_times_type()),
                       {track_, start, times.time, recording_.writer.intern("sums")}, values.data());
}

std::shared_ptr<Thread> Threads::start(const wire::ThreadNews& news) {
  std::shared_ptr<Thread>& thread = by_serial_[news.serial];
  if (thread) return thread;
  std::shared_ptr<Thread>& latest = by_tid_[news.tid];
  if (!latest || latest->serial_ != 0) latest = std::make_shared<Thread>(process_, news.tid);
  latest->begin(news);
  return thread = latest;
}

Thread& Threads::with_tid(uint32_t tid) {
  std::shared_ptr<Thread>& thread = by_tid_[tid];
  if (!thread) thread = std::make_shared<Thread>(process_, tid);
  return *thread;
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
    if (thread->end_.value_or(time) < time) continue;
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
  for (const auto& [tid, thread] : by_tid_) {
    if (thread->end_ || (std::exchange(thread->name_was_read_, true) && !of_all)) continue;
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
  // A stuck kernel must not keep them for ever.
  constexpr trace::Nanos longest_kept = 60'000'000'000;
  const trace::Nanos kept_after = std::max(kept_after_, recording_.clock.last_sync() - longest_kept);
  const auto is_over = [&](const Thread& thread) {
    const trace::Nanos end = thread.end_.value_or(0);
    return end < kept_after && (thread.is_gone_ || end < recording_.keeps_threads_after);
  };
  if (by_tid_.size() > by_serial_.size()) {
    std::erase_if(by_tid_, [&](const auto& entry) {
      return entry.second->serial_ == 0 && entry.second->is_gone_ && is_over(*entry.second);
    });
  }
  for (auto at = by_serial_.begin(); at != by_serial_.end();) {
    const std::shared_ptr<Thread>& thread = at->second;
    // Its rings, and these two maps.
    const bool may_be_unused = thread.use_count() <= 2 && is_over(*thread);
    const auto latest = may_be_unused ? by_tid_.find(thread->tid_) : by_tid_.end();
    if (latest != by_tid_.end() && latest->second == thread) by_tid_.erase(latest);
    at = may_be_unused && thread.use_count() == 1 ? by_serial_.erase(at) : std::next(at);
  }
}

}  // namespace timeloom::record
