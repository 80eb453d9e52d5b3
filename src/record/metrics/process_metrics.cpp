#include "record/metrics/process_metrics.h"

#include <unistd.h>

#include <ctime>

#include "base/file.h"
#include "base/format.h"
#include "base/text.h"
#include "record/proc.h"

namespace timeloom::record {
namespace {

namespace cpu = wire::cpu;
using trace::Nanos;

// Fields of a stat file, counted from its state.
enum Field : uint8_t {
  minor_faults = 7,
  major_faults = 9,
  user = 11,
  kernel = 12,
  virtual_bytes = 20,
  last_cpu = 36
};

std::vector<uint64_t> stat_fields(const std::string& folder) {
  const std::string line = read_line(folder + "/stat");
  std::vector<uint64_t> fields;
  for (const std::string_view field :
       split(std::string_view(line).substr(std::min(line.rfind(") "), line.size())), ' ')) {
    if (field != ")") fields.push_back(static_cast<uint64_t>(parse_integer(field).value_or(0)));
  }
  return fields.size() > last_cpu ? fields : std::vector<uint64_t>();
}

uint64_t nanoseconds(uint64_t clock_ticks) {
  static const auto tick = static_cast<uint64_t>(1'000'000'000 / sysconf(_SC_CLK_TCK));
  return clock_ticks * tick;
}

double percent(uint64_t used_before, uint64_t used, Nanos length) {
  return 100 * static_cast<double>(used - std::min(used, used_before)) /
         static_cast<double>(std::max<Nanos>(length, 1));
}

}  // namespace

void add_usage(pid_t pid, Nanos time, const cpu::Usage& usage, MetricNews& news) {
  struct Metric {
    cpu::Used used;
    const char* name;
    const char* unit;
  };
  static constexpr auto metrics =
      std::to_array<Metric>({{cpu::user_ns, "process.cpu.user", "s"},
                             {cpu::kernel_ns, "process.cpu.kernel", "s"},
                             {cpu::peak_bytes, "process.rss.peak", "B"},
                             {cpu::minor_faults, "process.faults.minor", ""},
                             {cpu::major_faults, "process.faults.major", ""},
                             {cpu::waits, "process.switches.voluntary", ""},
                             {cpu::preemptions, "process.switches.involuntary", ""},
                             {cpu::read_bytes, "process.io.read", "B"},
                             {cpu::written_bytes, "process.io.write", "B"},
                             {cpu::disk_read_bytes, "process.disk.read", "B"},
                             {cpu::disk_written_bytes, "process.disk.write", "B"}});
  for (const auto& [used, name, unit] : metrics) {
    if (usage[used] == cpu::unknown) {
      news.unavailable.emplace_back(Who{pid}, name);
    } else {
      news.values.push_back(
          {{pid}, name, unit, time, static_cast<double>(usage[used]) / (*unit == 's' ? 1e9 : 1)});
    }
  }
}

void ProcessMetrics::read_threads(pid_t pid, Process& process, const std::function<Nanos()>& now,
                                  MetricNews& news) const {
  std::map<pid_t, Task> before = std::exchange(process.tasks, {});
  for (const std::string& name : list_folder(text("/proc/{}/task", pid))) {
    const Who who = {pid, static_cast<pid_t>(parse_integer(name).value_or(0))};
    const std::string folder = text("/proc/{}/task/{}", pid, name);
    const bool is_new = !before.contains(who.tid);
    const Task old = before[who.tid];
    Task task = old;
    const std::vector<uint64_t> scheduled = numbers_after(read_line(folder + "/schedstat"), "");
    task.times.time = now();
    // Most threads of a large program have not run since the last round.
    if (is_new || scheduled.size() < 3 || scheduled[0] != old.times.running_ns) {
      const std::vector<uint64_t> stat = stat_fields(folder);
      const std::string status = read_file(folder + "/status").value_or("");
      if (stat.empty()) continue;
      const std::vector<uint64_t> times =
          scheduled.size() >= 3 ? scheduled
                                : std::vector<uint64_t>{nanoseconds(stat[user] + stat[kernel]), 0, 0};
      task = {{task.times.time, times[0], times[1], times[2], static_cast<uint32_t>(stat[last_cpu])},
              static_cast<double>(nanoseconds(stat[user])) / 1e9,
              static_cast<double>(nanoseconds(stat[kernel])) / 1e9,
              number_after(status, "voluntary_ctxt_switches:").value_or(old.waits),
              number_after(status, "nonvoluntary_ctxt_switches:").value_or(old.preemptions)};
    }
    process.waits += task.waits - std::min(task.waits, old.waits);
    process.preemptions += task.preemptions - std::min(task.preemptions, old.preemptions);
    process.tasks[who.tid] = task;
    const Nanos time = task.times.time;
    if (wants_times_) news.times.push_back({who, task.times});
    if (!wants_values_) continue;
    news.values.push_back({who, "thread.cpu.user", "s", time, task.user});
    news.values.push_back({who, "thread.cpu.kernel", "s", time, task.kernel});
    if (is_new) continue;
    // The kernel adds to a running thread's sum only at each tick.
    const double share = percent(old.times.running_ns, task.times.running_ns, time - old.times.time);
    news.values.push_back({who, "thread.cpu.utilization", "%", time, std::min(share, 100.0)});
  }
}

void ProcessMetrics::read_process(pid_t pid, Process& process, Nanos time, MetricNews& news) {
  clockid_t clock = 0;
  timespec used{};
  const bool has_clock = clock_getcpuclockid(pid, &clock) == 0 && clock_gettime(clock, &used) == 0;
  const std::string folder = text("/proc/{}", pid);
  const std::string io = read_file(folder + "/io").value_or("");
  const std::vector<uint64_t> stat = stat_fields(folder);
  const std::string status = read_file(folder + "/status").value_or("");
  const std::optional<uint64_t> resident = number_after(status, "VmRSS:");
  // It has no memory any more as it exits.
  if (stat.empty() || !resident) return;
  const uint64_t cpu_ns = has_clock ? static_cast<uint64_t>(used.tv_sec * 1'000'000'000 + used.tv_nsec)
                                    : nanoseconds(stat[user] + stat[kernel]);
  const auto from_io = [&io](const char* key) { return number_after(io, key).value_or(cpu::unknown); };
  const std::optional<uint64_t> peak = number_after(status, "VmHWM:");
  add_usage(pid, time,
            {nanoseconds(stat[user]), nanoseconds(stat[kernel]), cpu_ns, peak ? *peak * 1024 : cpu::unknown,
             stat[minor_faults], stat[major_faults], process.waits, process.preemptions, from_io("rchar:"),
             from_io("wchar:"), from_io("read_bytes:"), from_io("write_bytes:")},
            news);
  news.values.push_back({{pid}, "process.rss", "B", time, static_cast<double>(*resident) * 1024});
  news.values.push_back({{pid}, "process.virtual", "B", time, static_cast<double>(stat[virtual_bytes])});
  if (process.time >= 0) {
    news.values.push_back(
        {{pid}, "process.cpu.utilization", "%", time, percent(process.cpu_ns, cpu_ns, time - process.time)});
  }
  process.time = time;
  process.cpu_ns = cpu_ns;
}

void ProcessMetrics::read(const std::vector<pid_t>& pids, const std::function<Nanos()>& now,
                          MetricNews& news) {
  std::map<pid_t, Process> before = std::exchange(processes_, {});
  for (const pid_t pid : pids) {
    Process& process = processes_[pid] = std::move(before[pid]);
    read_threads(pid, process, now, news);
    if (wants_values_) read_process(pid, process, now(), news);
  }
}

}  // namespace timeloom::record
