// One program in one process, from its start or fork to its exit or exec.
#pragma once

#include "record/cpu/cpu_source.h"
#include "record/gpu/rocm_process.h"
#include "record/listener.h"
#include "record/portable/portable_process.h"
#include "record/thread_stream.h"

namespace timeloom::record {

struct ProcessEnd {
  // When it was found to be over. The process's own word, if it left one, is more exact.
  trace::Nanos time = 0;
  enum { exited, replaced, still_running } how = exited;
  // From waitpid, for the recorder's own children.
  std::optional<int> status;
};

// Adds the track of a process, with or without a probe in it. `outer_pid` is the one that we know it by.
trace::TrackId add_process_track(Recording& recording, std::string name, pid_t pid, pid_t outer_pid,
                                 pid_t parent, const std::vector<std::string>& command, trace::Nanos start);
void end_process_track(Recording& recording, trace::TrackId track, const ProcessEnd& end);

// What all processes of a recording write through.
struct Collectors {
  Recording& recording;
  Devices& devices;
  Census& census;
  CpuSource& cpu;
};

class ProcessImage {
 public:
  ProcessImage(const Collectors& collectors, Received hello);
  ProcessImage(const ProcessImage&) = delete;
  ProcessImage& operator=(const ProcessImage&) = delete;

  uint64_t id() const { return id_; }

  void add_ring(Mapping mapping);
  void enter_capture(uint32_t range, trace::Nanos time);
  void leave_capture(uint32_t range, trace::Nanos time);

  // Has the probes rest or work, as the recording says.
  void follow_phase() { set_resting(recording_.is_resting); }
  // The file has ended, and the process goes on.
  void forget_captures();

  void request_flush(bool is_last);
  bool holds_back(trace::Nanos before) const {
    return (gpu_ && gpu_->holds_back(before)) || (rocm_ && rocm_->work().holds_back(before));
  }
  bool awaits_flush() const {
    return (gpu_ && !gpu_->has_answered(flush_request_)) ||
           (rocm_ && !rocm_->work().has_answered(flush_request_)) ||
           (portable_ && portable_->awaits_results(memory_.header()));
  }

  // Tells the process that the recorder lives. Returns the share in use of its fullest ring.
  double mark();
  // Calls `between` after each ring.
  void drain(const std::function<void()>& between);

  // Hands the writer what is in progress, and reports new losses.
  void checkpoint(trace::Nanos now);
  // Call it with many drains in between.
  void count_stray_ends(trace::Nanos now) { annotations_.count_stray_ends(now); }
  void finish(ProcessEnd end);

 private:
  bool add_device_record(wire::Head head, const uint64_t* words, std::string_view text);
  RocmProcess& rocm();
  void set_resting(bool rests);
  void report_losses();

  Collectors collectors_;
  Recording& recording_;
  pid_t pid_;
  // Its thread ids mean nothing to us if it is in another pid namespace.
  bool shares_pids_;
  uint64_t id_;
  ProcessMemory memory_;
  trace::TrackId track_;
  std::shared_ptr<Threads> shared_threads_;
  Threads& threads_;
  Annotations annotations_;
  ParallelProcess parallel_;
  trace::Nanos marked_at_ = 0;
  // The mark before, since the ring of a new thread may have been on its way at the last.
  trace::Nanos all_read_until_ = 0;
  bool has_final_binding_ = false;
  // Each from its first record on.
  std::unique_ptr<GpuProcess> gpu_;
  std::unique_ptr<RocmProcess> rocm_;
  std::unique_ptr<PortableProcess> portable_;
  uint32_t flush_request_ = 0;
  std::vector<std::unique_ptr<ThreadStream>> streams_;
  std::array<uint64_t, static_cast<size_t>(wire::Loss::count)> reported_{};
  std::multiset<uint32_t> captures_;
  size_t left_window_ = 0;
};

}  // namespace timeloom::record
