#include "record/metrics/metric_source.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cmath>

#include "base/format.h"
#include "base/text.h"
#include "record/cpu/counters.h"
#include "record/parallel/beat.h"
#include "record/proc.h"
#include "trace/standard_types.h"

namespace timeloom::record {
namespace {

using trace::Nanos;
using trace::TrackId;

void write_value(Recording& recording, TrackId track, const MetricValue& metric) {
  if (recording.capture.overlapping({metric.time, metric.time}).empty()) return;
  const auto bits = std::bit_cast<uint64_t>(metric.value);
  recording.add(recording.writer.declare(trace::metric_type("system", metric.unit)),
                {track, metric.time, metric.time, recording.writer.intern(metric.name)}, &bits);
}

void note_unavailable(trace::Writer& writer, TrackId track, const std::string& name) {
  const std::string listed(writer.track(track).attributes.get("unavailable"));
  if (std::ranges::count(split(listed, ','), name) > 0) return;
  writer.edit_track(track).attributes.set("unavailable", listed.empty() ? name : listed + "," + name);
}

}  // namespace

void write_final_usage(Recording& recording, TrackId process, Nanos time, const wire::cpu::Usage& usage) {
  MetricNews news;
  add_usage(0, time, usage, news);
  for (const MetricValue& value : news.values) write_value(recording, process, value);
}

void MetricSource::open_counters(pid_t primary) {
  const Options& options = recording_.options;
  for (const auto& [name, reason] : options.cpu.unavailable_counters) {
    note_unavailable(recording_.writer, recording_.host, "cpu.counter." + name);
    recording_.report_now(
        {"cpu_counter_unavailable", text("The counter {} is not recorded: {}.", name, reason), "counters"});
  }
  for (const NamedCounter& counter : options.cpu.counters) {
    counters_.push_back({counter.name, open_job_counter(counter.event, primary)});
  }
}

void MetricSource::start(bool wants_times) {
  const Options& options = recording_.options;
  const bool wants_values = options.metrics_frequency > 0;
  if (!wants_values && !wants_times && counters_.empty()) return;
  // The counts start before the program does.
  read_host(news_.emplace_back());
  for (JobCounter& counter : counters_) counter.total.reset();
  pids_ = census_.living();
  must_stop_ = false;
  try {
    thread_ = std::thread(&MetricSource::run, this, ProcessMetrics(wants_values, wants_times),
                          wants_values ? options.metrics_frequency : Options().metrics_frequency);
  } catch (const std::system_error& failure) {
    recording_.report_now(
        {"metrics_failed",
         text("Metrics are not recorded: {}. Raise `ulimit -u` or `ulimit -v`.", failure.what()), "metrics"});
  }
}

void MetricSource::read_host(MetricNews& news) {
  const Nanos time = recording_.clock.now();
  for (JobCounter& counter : counters_) {
    wire::cpu::CounterReading reading{};
    // NOLINTNEXTLINE(clang-analyzer-unix.BlockInCriticalSection): reading a counter does not block
    if (read(counter.event.get(), reading.data(), sizeof reading) != sizeof reading) continue;
    const std::optional<double> count = count_between(counter.last, reading);
    if (!count) continue;
    counter.last = reading;
    counter.total = counter.total.value_or(0) + *count;
    news.values.push_back({{}, "cpu.counter." + counter.name, "", time, counter.total.value_or(0)});
  }
  if (recording_.options.metrics_frequency > 0) system_.read(time, news);
}

void MetricSource::run(ProcessMetrics processes, double frequency) {
  using Clock = std::chrono::steady_clock;
  prctl(PR_SET_NAME, "metrics");
  const auto period =
      std::chrono::duration_cast<std::chrono::nanoseconds>(std::chrono::duration<double>(1 / frequency));
  const auto first = own_membership().rank ? std::chrono::nanoseconds(pause_for(period.count())) : period / 2;
  std::unique_lock lock(mutex_);
  for (Clock::time_point next = Clock::now() + first;;) {
    const bool is_last = changed_.wait_until(lock, next, [this] { return must_stop_; });
    const std::vector<pid_t> pids = proc_is_ours() ? pids_ : std::vector<pid_t>();
    lock.unlock();
    MetricNews news;
    const int64_t before = thread_cpu_ns();
    try {
      read_host(news);
      processes.read(pids, [this] { return recording_.clock.now(); }, news);
    } catch (const std::bad_alloc&) {
      // The next round may find memory again.
      news = {};
    }
    // With thousands of threads it slows down, to stay within a tenth of a core.
    next = std::max(next + period, Clock::now() + 9 * std::chrono::nanoseconds(thread_cpu_ns() - before));
    lock.lock();
    news_.push_back(std::move(news));
    if (is_last) return;
  }
}

void MetricSource::stop() {
  if (!thread_.joinable()) return;
  {
    const std::scoped_lock lock(mutex_);
    pids_ = census_.living();
    must_stop_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void MetricSource::fetch() {
  const std::scoped_lock lock(mutex_);
  for (MetricNews& news : std::exchange(news_, {})) fetched_.push_back(std::move(news));
  if (recording_.clock.last_sync() < next_census_) return;
  next_census_ = recording_.clock.last_sync() + 10'000'000;
  pids_ = census_.living();
}

TrackId MetricSource::track_of(const Who& who, Nanos time, Thread** found) {
  if (who.pid == 0) return recording_.host;
  Census::Program* program = census_.find(who, time);
  if (program == nullptr || who.tid == 0) {
    return program != nullptr ? program->threads->process() : TrackId::none;
  }
  // One that has ended and been forgotten must not get a second track.
  const bool is_known = program->shares_pids && program->threads->knows(static_cast<uint32_t>(who.tid));
  if (!is_known && syscall(SYS_tgkill, who.pid, who.tid, 0) != 0 && errno == ESRCH) return TrackId::none;
  Thread* thread = Census::thread_of(*program, who);
  if (found != nullptr) *found = thread;
  return thread != nullptr ? thread->track() : TrackId::none;
}

void MetricSource::write() {
  for (const MetricNews& news : std::exchange(fetched_, {})) {
    for (const MetricValue& metric : news.values) {
      if (const TrackId track = track_of(metric.who, metric.time); track != TrackId::none) {
        write_value(recording_, track, metric);
      }
      if (metric.name == throttled_metric) throttled_seconds_ = metric.value;
    }
    for (const auto& [who, times] : news.times) {
      Thread* thread = nullptr;
      track_of(who, times.time, &thread);
      if (thread != nullptr) thread->add_times(times);
    }
    for (const auto& [who, name] : news.unavailable) {
      const TrackId track = track_of(who, recording_.clock.last_sync());
      if (track != TrackId::none) note_unavailable(recording_.writer, track, name);
    }
  }
}

void MetricSource::report_totals() {
  const Nanos now = recording_.clock.now();
  if (throttled_seconds_ > 0) {
    recording_.report(
        {"cpu_throttled",
         text("The CPU limit of the job's container or control group held it back for {}, which threads show "
              "as preempted. Raise the limit, or use fewer threads.",
              readable_time(static_cast<int64_t>(throttled_seconds_ * 1e9))),
         "sched",
         true,
         1,
         {},
         {recording_.zero, now}});
  }
  if (counters_.empty()) return;
  std::vector<uint64_t> totals;
  totals.reserve(counters_.size());
  for (const JobCounter& counter : counters_) {
    totals.push_back(std::bit_cast<uint64_t>(counter.total.value_or(NAN)));
  }
  trace::Writer& writer = recording_.writer;
  writer.add(writer.declare(trace::cpu_counters_type(recording_.options.cpu.counter_names(), nullptr)),
             {recording_.host, recording_.zero, now, writer.intern("(whole run)")}, totals.data());
}

}  // namespace timeloom::record
