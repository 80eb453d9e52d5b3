// The threads of one process, and their tracks.
#pragma once

#include <map>
#include <memory>

#include "record/recording.h"

namespace timeloom::record {

// Retires a process's track, once nothing that may still write to it or to its threads is left.
struct ProcessTrack {
  Recording& recording;
  trace::TrackId id;

  ProcessTrack(Recording& of, trace::TrackId track) : recording(of), id(track) {}
  ProcessTrack(const ProcessTrack&) = delete;
  ProcessTrack& operator=(const ProcessTrack&) = delete;
  ~ProcessTrack() { recording.retire_track(id); }
};

// A thread's schedstat, which counts up from its start.
struct ThreadTimes {
  trace::Nanos time = 0;
  uint64_t running_ns = 0;
  uint64_t waiting_ns = 0;
  uint64_t turns = 0;
  std::optional<uint32_t> cpu;
};

// Shared by its rings and by the start/end ranges that it began. Its track is retired with it.
class Thread {
 public:
  Thread(std::shared_ptr<ProcessTrack> process, uint32_t tid);
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;
  ~Thread() { recording_.retire_track(track_); }

  trace::TrackId track() const { return track_; }
  trace::TrackId process() const { return process_->id; }
  uint32_t serial() const { return serial_; }

  // The kernel's name never replaces one that the program gave through a call that we saw.
  void set_name(std::string_view name, bool is_given);
  // Only the first call counts.
  void end(trace::Nanos time);
  // The kernel has said so, after all else that it had to say of it.
  void note_gone(trace::Nanos time);
  // Writes what has been added since the last call.
  void add_times(const ThreadTimes& times);

 private:
  friend class Threads;

  void begin(const wire::ThreadNews& start);
  void write_link(const char* kind, trace::LinkEnd link_end, trace::Nanos time);

  Recording& recording_;
  std::shared_ptr<ProcessTrack> process_;
  trace::TrackId track_;
  uint32_t tid_;
  uint64_t handle_ = 0;
  uint32_t serial_ = 0;
  std::optional<trace::Nanos> end_;
  std::optional<ThreadTimes> times_;
  bool is_gone_ = false;
  bool has_given_name_ = false;
  bool name_was_read_ = false;
};

// What is in progress on each track, gathered for a checkpoint.
using OpenByTrack = std::map<trace::TrackId, std::vector<trace::Writer::Open>>;

class Threads {
 public:
  Threads(Recording& recording, trace::TrackId process)
      : recording_(recording), process_(std::make_shared<ProcessTrack>(recording, process)) {}

  trace::TrackId process() const { return process_->id; }

  // A second ring of the same thread gets the same Thread.
  std::shared_ptr<Thread> start(const wire::ThreadNews& news);

  // For what comes late, and names its thread by the tid. That may be one that we never saw start.
  Thread& with_tid(uint32_t tid);
  trace::TrackId track_of(uint32_t tid) { return with_tid(tid).track(); }
  bool knows(uint32_t tid) const { return by_tid_.contains(tid); }
  // A vendor's records are still to come from this time on.
  void keep_those_ended_after(trace::Nanos time) { kept_after_ = time; }

  // The thread may be on a ring that has not been drained yet, so the name waits for apply_names().
  void rename(const wire::ThreadNews& news, std::string name);
  void apply_names();

  // Asks /proc for the names of new threads, or of all.
  void read_names(pid_t pid, bool of_all);

  // A thread with nothing in `open` has nothing in progress.
  void set_open(OpenByTrack& open, trace::Nanos now);

  void end_all(trace::Nanos time);
  // Forgets the threads that nothing holds any more.
  void tidy();

 private:
  struct Rename {
    wire::ThreadNews news;
    std::string name;
    int tries = 0;
  };

  bool apply(const Rename& rename);

  Recording& recording_;
  std::shared_ptr<ProcessTrack> process_;
  std::map<uint32_t, std::shared_ptr<Thread>> by_serial_;
  std::vector<Rename> renames_;
  // The latest with each tid. One with the serial 0 is known only from outside or from a vendor's records.
  std::unordered_map<uint32_t, std::shared_ptr<Thread>> by_tid_;
  trace::Nanos kept_after_ = trace::time_limit;
};

// A name in a fixed array, which need not end in a NUL.
template <size_t size>
std::string_view fixed_text(const std::array<char, size>& bytes) {
  const std::string_view all(bytes.data(), size);
  return all.substr(0, all.find('\0'));
}

}  // namespace timeloom::record
