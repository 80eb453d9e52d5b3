#include "record/process_tree.h"

#include <unistd.h>

#include "base/file.h"
#include "base/format.h"
#include "record/losses.h"
#include "record/proc.h"
#include "record/program_file.h"

namespace timeloom::record {
namespace {

using trace::Nanos;
using wire::Message;

constexpr Nanos time_to_report_in = 100'000'000;
constexpr Nanos recent = 30'000'000'000;

}  // namespace

void ProcessTree::expect(pid_t pid, pid_t parent, std::string path, Nanos time) {
  if (expected_[pid].track == trace::TrackId::none) expected_[pid] = {std::move(path), parent, time};
}

ProcessImage* ProcessTree::image_of(const Received& received) {
  const auto found = images_.find(received.sender);
  return found != images_.end() && found->second->id() == received.message.image ? found->second.get()
                                                                                 : nullptr;
}

void ProcessTree::handle(Received received) {
  const Message message = received.message;
  const Nanos time = recording_.clock.to_nanos(message.time);
  ProcessImage* image = image_of(received);
  const bool is_usable = message.kind == Message::process
                             ? ProcessMemory::fits(received.memory)
                             : message.kind != Message::thread ||
                                   ThreadStream::fits(received.memory, recording_.options.ring_bytes);
  if (!is_usable) {
    trace::Diagnostic failure = memory_not_mapped();
    failure.time = {time, time};
    return recording_.report(failure);
  }
  const auto child = static_cast<pid_t>(message.value);
  switch (message.kind) {
    case Message::process:
      return add_image(std::move(received), time);
    case Message::module:
      return recording_.functions.ask(std::move(received));
    case Message::exec:
      return expect(received.sender, child, std::move(received.path), time);
    case Message::exec_failed:
      expected_.erase(received.sender);
      return;
    case Message::child_killed:
      if (static_cast<pid_t>(message.pid) == received.sender) {
        dead_[child] = {time, ProcessEnd::exited, message.status};
      }
      return;
    case Message::spawn:
      // From another pid namespace, the child's number means nothing to us.
      if (static_cast<pid_t>(message.pid) != received.sender) return;
      if (const auto start = recent_starts_.find(child);
          start != recent_starts_.end() && start->second >= time) {
        return;
      }
      return expect(child, received.sender, std::move(received.path), time);
    default:
      break;
  }
  if (image == nullptr) return;
  if (message.kind == Message::thread) image->add_ring(std::move(received.memory));
  if (message.kind == Message::capture_open) image->enter_capture(message.value, time);
  if (message.kind == Message::capture_close) image->leave_capture(message.value, time);
}

void ProcessTree::add_image(Received hello, Nanos time) {
  const pid_t pid = hello.sender;
  if (auto entry = expected_.extract(pid)) {
    // A program with no probe may have run in between, as a static launcher does.
    Expected& between = entry.mapped();
    const bool is_other = base_name(between.path).substr(0, 15) != fixed_text(hello.message.short_name);
    if (between.track == trace::TrackId::none && is_other && why_not_preloaded(between.path)) {
      name_unrecorded(pid, between);
    }
    end_unrecorded(pid, between, {time, ProcessEnd::replaced});
  }
  // A fork with the pid of a process that we know means that that one has died.
  end_image(pid, {time, hello.message.is_fork != 0 ? ProcessEnd::exited : ProcessEnd::replaced});
  recent_starts_[pid] = time;
  images_[pid] = std::make_unique<ProcessImage>(collectors_, std::move(hello));
}

void ProcessTree::end_image(pid_t pid, const ProcessEnd& end) {
  if (const auto entry = images_.extract(pid)) entry.mapped()->finish(end);
}

void ProcessTree::name_unrecorded(pid_t pid, Expected& process) {
  end_image(pid, {process.since, ProcessEnd::replaced});
  std::vector<std::string> command =
      split_command_line(read_file(text("/proc/{}/cmdline", pid), 64 << 10).value_or(""));
  if (command.empty()) command = {process.path};
  process.track = add_process_track(recording_, std::string(base_name(process.path)), pid, pid,
                                    process.parent, command, process.since);
  recording_.writer.edit_track(process.track).attributes.set("unrecorded", 1);
  process.threads = std::make_shared<Threads>(recording_, process.track);
  collectors_.census.add(pid, {process.threads});
  // Those that never run while we look are there all the same.
  if (!recording_.options.pids.empty()) {
    for (const pid_t tid : threads_of(pid)) process.threads->with_tid(static_cast<uint32_t>(tid));
    process.threads->read_names(pid, false);
  }
  // `ldd` runs the loader to list a program's libraries, and no code of the program runs.
  if (base_name(process.path).starts_with("ld-linux") || !recording_.options.pids.empty()) return;
  const std::string reason = why_not_preloaded(process.path)
                                 .value_or(
                                     "it ended before the probe was loaded, could not read the probe or "
                                     "reach the recorder, or was refused "
                                     "shared memory. Check `timeloom status` as its user");
  recording_.report_standing(
      {.name = "process_not_recorded",
       .message = text("Processes of {} that have no probe: {{count}}. Their calls and ranges are missing, "
                       "and only what can be seen from outside is recorded, because {}.",
                       process.path, reason),
       .affects = trace::all_sources,
       .track = process.track,
       .time = {process.since, process.since}});
}

void ProcessTree::end_unrecorded(pid_t pid, const Expected& process, const ProcessEnd& end) {
  if (process.track == trace::TrackId::none) return;
  end_process_track(recording_, process.track, end);
  if (end.how != ProcessEnd::still_running) collectors_.census.end(pid, process.track, end.time);
}

void ProcessTree::end_process(pid_t pid, const ProcessEnd& end) {
  if (auto entry = expected_.extract(pid)) {
    Expected& process = entry.mapped();
    // One that has just been started may still be in the loader.
    const bool is_too_young = end.how == ProcessEnd::still_running &&
                              end.time - process.since < 10 * time_to_report_in &&
                              !why_not_preloaded(process.path);
    if (process.track == trace::TrackId::none && !is_too_young) name_unrecorded(pid, process);
    end_unrecorded(pid, process, end);
  }
  end_image(pid, end);
}

void ProcessTree::note_exit(pid_t pid, int status) {
  dead_[pid] = {recording_.clock.now(), ProcessEnd::exited, status};
}

void ProcessTree::look_for_deaths(bool include_zombies, bool is_last) {
  const std::map<pid_t, Nanos> missing = std::exchange(missing_, {});
  const auto check = [&](pid_t pid) {
    const std::optional<ProcessStatus> status =
        include_zombies || missing.contains(pid) ? process_status(pid) : std::nullopt;
    // Our own children are left for waitpid, which also tells how they ended.
    if (status ? status->is_zombie && status->parent != getpid() : !process_exists(pid)) {
      // Its parent may be about to say how it ended, so it gets until the next look.
      const trace::Nanos time = missing.contains(pid) ? missing.at(pid) : recording_.clock.now();
      if (missing.contains(pid) || is_last) {
        dead_.try_emplace(pid, ProcessEnd{time});
      } else {
        missing_[pid] = time;
      }
    }
    return status;
  };
  for (const auto& [pid, image] : images_) check(pid);
  for (const auto& [pid, process] : expected_) {
    const std::optional<ProcessStatus> status = check(pid);
    if (status && process.track != trace::TrackId::none) {
      recording_.writer.edit_track(process.track).attributes.set("cpu_ns", status->cpu_ns);
    }
  }
}

void ProcessTree::bury() {
  for (const auto& [pid, end] : std::exchange(dead_, {})) end_process(pid, end);
}

void ProcessTree::look_for_strangers() {
  const std::vector<pid_t>& attached = recording_.options.pids;
  // Orphans come to us only if we have started the program.
  std::vector<pid_t> roots;
  std::vector<ProcessStatus> found;
  if (!attached.empty()) {
    for (const auto& [pid, process] : expected_) roots.push_back(pid);
    if (roots.empty()) roots = attached;
    for (const pid_t pid : roots) {
      if (const auto status = process_status(pid); status && !status->is_zombie) found.push_back(*status);
    }
  }
  std::ranges::move(descendants(roots), std::back_inserter(found));
  for (const ProcessStatus& process : found) {
    if (images_.contains(process.pid) || expected_.contains(process.pid)) continue;
    const std::string path = link_target(text("/proc/{}/exe", process.pid));
    expect(process.pid, process.parent, path.empty() ? process.name : path, recording_.clock.now());
    if (!attached.empty()) name_unrecorded(process.pid, expected_[process.pid]);
  }
}

size_t ProcessTree::size() const {
  return images_.size() + static_cast<size_t>(std::ranges::count_if(expected_, [](const auto& entry) {
           return entry.second.track != trace::TrackId::none;
         }));
}

void ProcessTree::follow_phase() {
  for (const auto& [pid, image] : images_) image->follow_phase();
}

void ProcessTree::forget_captures() {
  for (const auto& [pid, image] : images_) image->forget_captures();
}

bool ProcessTree::holds_back(Nanos before) const {
  return std::ranges::any_of(images_,
                             [before](const auto& entry) { return entry.second->holds_back(before); });
}

void ProcessTree::request_flush(bool is_last) {
  for (const auto& [pid, image] : images_) image->request_flush(is_last);
}

bool ProcessTree::awaits_flush() const {
  return std::ranges::any_of(images_, [](const auto& entry) {
    if (!entry.second->awaits_flush()) return false;
    const std::optional<ProcessStatus> status = process_status(entry.first);
    return status ? !status->is_zombie : process_exists(entry.first);
  });
}

double ProcessTree::mark() {
  double fullest = 0;
  for (const auto& [pid, image] : images_) fullest = std::max(fullest, image->mark());
  return fullest;
}

void ProcessTree::drain(const std::function<void()>& between) {
  for (const auto& [pid, image] : images_) image->drain(between);
}

void ProcessTree::checkpoint(Nanos now) {
  for (const auto& [pid, image] : images_) image->checkpoint(now);
  for (const auto& [pid, process] : expected_) {
    if (process.threads) process.threads->read_names(pid, false);
  }
}

void ProcessTree::review(Nanos now) {
  for (auto& [pid, process] : expected_) {
    if (now - process.since < time_to_report_in || std::exchange(process.was_examined, true)) continue;
    // The name that exec was given may be relative to another folder or PATH than ours.
    const std::string running = link_target(text("/proc/{}/exe", pid));
    if (!running.empty() && why_not_preloaded(running)) process.path = running;
    if (process.track == trace::TrackId::none && why_not_preloaded(process.path)) {
      name_unrecorded(pid, process);
    }
  }
  for (const auto& [pid, image] : images_) image->count_stray_ends(now);
  std::erase_if(recent_starts_, [now](const auto& entry) { return now - entry.second > recent; });
}

void ProcessTree::finish(Nanos now) {
  const ProcessEnd end = {now, ProcessEnd::still_running};
  while (!expected_.empty()) end_process(expected_.begin()->first, end);
  while (!images_.empty()) end_image(images_.begin()->first, end);
}

}  // namespace timeloom::record
