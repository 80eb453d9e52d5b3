// The kernel's perf events for a job: samples, and the news of mappings, tasks and context switches.
//
// Events that children inherit can be mapped only for one CPU each. Samples and news have separate rings, so
// that a flood of samples cannot push out a mapping, without which names would be wrong.
#pragma once

#include <linux/perf_event.h>
#include <poll.h>

#include <string_view>

#include "base/file.h"
#include "record/options.h"

namespace timeloom::record {

// Sets errno on failure.
Fd open_event(perf_event_attr request, pid_t pid, int cpu);

// The cause and the fix, for the errno of open_event().
std::string why_refused(int error);
// The setting's name and its value, for a message.
std::string paranoid_setting();

struct PerfRecord {
  perf_event_header header;
  // What follows the header. A sample starts with the ids, and other records end with them.
  std::string_view body;
  pid_t pid;
  pid_t tid;
  int64_t time;  // on CLOCK_MONOTONIC
  uint32_t cpu;
  bool is_of_sample_ring;
};

class PerfRing {
 public:
  // `size` is a power of two. It is unusable if the mapping is refused.
  PerfRing(Fd event, size_t size, bool has_samples);
  PerfRing(PerfRing&& other) noexcept;
  PerfRing& operator=(PerfRing&&) = delete;
  ~PerfRing();

  explicit operator bool() const { return page_ != nullptr; }
  int fd() const { return event_.get(); }

  // Adds the records from before `cutoff`, which stay valid until release().
  void collect(int64_t cutoff, std::vector<PerfRecord>& records);
  void release();
  // The kernel announces a loss only with the next record, which may never come. Before Linux 6.0 this is 0.
  uint64_t unannounced_losses() const;
  bool has_samples() const { return has_samples_; }

 private:
  Fd event_;
  size_t size_;
  bool has_samples_;
  perf_event_mmap_page* page_ = nullptr;
  uint64_t tail_ = 0;
  uint64_t announced_losses_ = 0;
  // A copy of the one record that straddles the ring's end.
  std::string joined_;
};

struct PerfEvents {
  // Also for all the threads that have inherited them.
  void set_enabled(bool is_on) const;

  std::vector<PerfRing> rings;
  // Those of further threads, which write to the same rings.
  std::vector<Fd> redirected;
  bool starts_at_exec = false;
  bool has_kernel = false;
  bool is_system_wide = false;
  // What each sample stands for. 0 if samples say so themselves.
  uint64_t period = 0;
  // Why there are no rings.
  std::string failure;
};

// For these threads and all that they start. It takes as much as is allowed of what the options ask for.
// The events are off until set_enabled() or, with `starts_at_exec`, the thread's exec.
PerfEvents open_perf_events(const CpuOptions& options, const std::vector<pid_t>& tids, bool starts_at_exec);

struct PerfSample {
  uint64_t weight = 0;
  // Innermost first.
  std::vector<uint64_t> kernel_frames;
  // Nothing for a thread of the kernel, or of a program for another ABI.
  std::optional<wire::cpu::Registers> registers;
  std::string_view stack;
};

// Throws Error if the record is cut short.
PerfSample parse_sample(const PerfEvents& events, const PerfRecord& record);

}  // namespace timeloom::record
