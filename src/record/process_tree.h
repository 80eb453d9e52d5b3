// All the processes of a recording: those with a probe in them, and those that should have had one.
#pragma once

#include <map>

#include "record/process_image.h"

namespace timeloom::record {

class ProcessTree {
 public:
  explicit ProcessTree(const Collectors& collectors)
      : collectors_(collectors), recording_(collectors.recording) {
    collectors.census.is_expected = [this](pid_t pid) { return expected_.contains(pid); };
  }
  ProcessTree(const ProcessTree&) = delete;
  ProcessTree& operator=(const ProcessTree&) = delete;

  // The process is about to run this program. If it never reports in, the user is told.
  void expect(pid_t pid, pid_t parent, std::string path, trace::Nanos time);

  // The clock must have been synced since the message came.
  void handle(Received received);

  // A death takes effect in bury(), after every message that was sent before it has been handled.
  void note_exit(pid_t pid, int status);
  void look_for_deaths(bool include_zombies, bool is_last);
  void bury();

  // Finds the children of programs that have no probe to announce them.
  void look_for_strangers();

  bool is_empty() const { return images_.empty() && expected_.empty(); }
  size_t size() const;

  // As those of ProcessImage.
  void follow_phase();
  void forget_captures();
  bool holds_back(trace::Nanos before) const;

  // Asks each process for the GPU records that its vendor's library holds.
  void request_flush(bool is_last);
  bool awaits_flush() const;

  double mark();
  void drain(const std::function<void()>& between);
  void checkpoint(trace::Nanos now);
  // What needs time to pass between calls.
  void review(trace::Nanos now);
  void finish(trace::Nanos now);

 private:
  struct Expected {
    std::string path;
    pid_t parent = 0;
    trace::Nanos since = 0;
    // Set once it is known to have no probe.
    trace::TrackId track = trace::TrackId::none;
    std::shared_ptr<Threads> threads;
    bool was_examined = false;
  };

  ProcessImage* image_of(const Received& received);
  void add_image(Received hello, trace::Nanos time);
  void end_image(pid_t pid, const ProcessEnd& end);
  void name_unrecorded(pid_t pid, Expected& process);
  void end_unrecorded(pid_t pid, const Expected& process, const ProcessEnd& end);
  void end_process(pid_t pid, const ProcessEnd& end);

  Collectors collectors_;
  Recording& recording_;
  std::map<pid_t, std::unique_ptr<ProcessImage>> images_;
  std::map<pid_t, Expected> expected_;
  // A spawned child may report in, and even exit, before its parent announces it.
  std::map<pid_t, trace::Nanos> recent_starts_;
  std::map<pid_t, trace::Nanos> missing_;
  std::map<pid_t, ProcessEnd> dead_;
};

}  // namespace timeloom::record
