// Samples the metrics of the machine and of the job, and the job's CPU counters, on a thread of its own.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/file.h"
#include "record/metrics/process_metrics.h"
#include "record/metrics/system_metrics.h"

namespace timeloom::record {

// What a process has used in all, as its probe says at its exit.
void write_final_usage(Recording& recording, trace::TrackId process, trace::Nanos time,
                       const wire::cpu::Usage& usage);

class MetricSource {
 public:
  MetricSource(Recording& recording, Census& census)
      : recording_(recording), census_(census), system_(recording.options.cpu.sysfs_root) {}
  MetricSource(const MetricSource&) = delete;
  MetricSource& operator=(const MetricSource&) = delete;
  ~MetricSource() { stop(); }

  // For the first process, before its exec.
  void open_counters(pid_t primary);
  // For each recording. `wants_times` is for thread states where there are no perf events.
  void start(bool wants_times);
  // As those of CpuSource.
  void fetch();
  void write();
  // After a last round.
  void stop();
  void report_totals();

 private:
  struct JobCounter {
    std::string name;
    Fd event;
    wire::cpu::CounterReading last{};
    std::optional<double> total;
  };

  void run(ProcessMetrics processes, double frequency);
  void read_host(MetricNews& news);
  trace::TrackId track_of(const Who& who, trace::Nanos time, Thread** found = nullptr);

  Recording& recording_;
  Census& census_;
  SystemMetrics system_;
  std::vector<JobCounter> counters_;
  std::vector<MetricNews> fetched_;
  trace::Nanos next_census_ = 0;
  double throttled_seconds_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<pid_t> pids_;
  std::vector<MetricNews> news_;
  bool must_stop_ = false;
  std::thread thread_;
};

}  // namespace timeloom::record
