// Reads one ring, and the ranges and calls that its thread shows as in progress.
#pragma once

#include "record/parallel/parallel_process.h"

namespace timeloom::record {

class CpuSource;

class ThreadStream {
 public:
  // What the streams of one process share.
  struct Process {
    pid_t pid;
    Recording& recording;
    ProcessMemory& memory;
    Threads& threads;
    Annotations& annotations;
    ParallelProcess& parallel;
    CpuSource& cpu;
    // It gets the head, the words after it and the text. False for a record that no probe writes.
    std::function<bool(wire::Head, const uint64_t*, std::string_view)> add_device_record;
    // For a call of HIP or HSA that has a correlation. It gets whether that returned.
    std::function<void(const wire::Call&, trace::Interval, bool)> add_rocm_call;
  };

  static bool fits(const Mapping& mapping, size_t ring_bytes) {
    return mapping.size() == sizeof(wire::ThreadMemory) + ring_bytes;
  }

  ThreadStream(Mapping mapping, Process process);

  // Fixes how far the next drain() goes. Returns the share of the ring that is in use.
  double mark();
  void drain();

  // For a checkpoint. The thread is running meanwhile, so a span that is just changing may be left out.
  void list_open(OpenByTrack& open);

  // Writes what is in progress as unfinished. After an exec, that one call did finish.
  void finish(trace::Nanos end, bool by_exec);

  // Reports the time that the thread has waited for the recorder since the last call.
  void report_stalls();
  // The same for the calls of throttled functions.
  void write_counted_calls(trace::Nanos now);

 private:
  wire::ThreadMemory& shared() const { return *reinterpret_cast<wire::ThreadMemory*>(mapping_.data()); }
  size_t add_ranges(wire::Head head, const uint64_t* words, const uint64_t* end);
  void add_other(wire::Head head, const uint64_t* words);
  void add_call(const wire::Call& call, trace::Nanos end, uint8_t flags);
  // False for a record that no probe writes.
  bool add_cpu(wire::Head head, const uint64_t* words);
  void report_damage();
  void add_stall(const wire::PlainSpan& stall);
  void add_news(const wire::ThreadNews& news);

  template <class Range, class Call>
  void visit_open(const Range& range, const Call& call);

  Mapping mapping_;
  Process process_;
  wire::RingReader reader_;
  std::shared_ptr<Thread> thread_;
  trace::TrackId track_ = trace::TrackId::none;
  std::string text_;
  MpiDetails mpi_details_;
  // Of the range that comes next.
  std::unique_ptr<wire::cpu::RangeUsage> usage_;
  // A span stays among the open ones for a moment after it has entered the ring.
  wire::Ticks last_start_ = wire::Ticks::none;
  // Two events of OpenMP may start at once.
  wire::Head last_call_;
  std::vector<uint64_t> counted_calls_;
  trace::Nanos stalled_ = 0;
  trace::Interval stalled_during_ = trace::Interval::nothing();
};

}  // namespace timeloom::record
