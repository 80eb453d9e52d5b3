#include "record/metrics/system_metrics.h"

#include <numeric>

#include "base/file.h"
#include "base/format.h"
#include "base/text.h"
#include "record/proc.h"

namespace timeloom::record {
namespace {

std::string content_of(const std::string& path) { return read_file(path).value_or(""); }
std::optional<uint64_t> number_in(const std::string& path) { return number_after(read_line(path), ""); }

// The nearest control group above us that has a limit. In a container, the upper part of our path is not
// there.
std::string find_throttling_file(const std::string& root) {
  std::string unlimited;
  const std::string groups = content_of("/proc/self/cgroup");
  std::vector<std::string> paths = {""};
  for (const std::string_view line : split(groups, '\n')) {
    const std::vector<std::string_view> fields = split(line, ':');
    if (fields.size() == 3 && (fields[1].empty() || std::ranges::count(split(fields[1], ','), "cpu") > 0)) {
      paths.emplace(paths.begin(), fields[2]);
    }
  }
  for (const char* mount : {"/fs/cgroup", "/fs/cgroup/cpu"}) {
    for (std::string path : paths) {
      for (bool is_top = false; !std::exchange(is_top, path.empty());
           path.resize(path.empty() ? 0 : path.rfind('/'))) {
        std::string file = text("{}{}{}/cpu.stat", root, mount, path);
        const std::optional<uint64_t> periods = number_after(content_of(file), "nr_periods");
        if (periods.value_or(0) > 0) return file;
        if (periods && unlimited.empty()) unlimited = file;
      }
    }
  }
  return unlimited;
}

}  // namespace

void SystemMetrics::lack(const std::string& name) {
  if (is_first_) news_->unavailable.emplace_back(Who{}, name);
}

void SystemMetrics::add(const char* name, const char* unit, std::optional<double> value) {
  if (!value) return lack(name);
  news_->values.push_back({{}, name, unit, time_, *value});
}

void SystemMetrics::add_counts(const std::vector<Count>& counts) {
  std::vector<MetricValue> values;
  bool has_changed = false;
  for (const auto& [name, unit, value, scale] : counts) {
    if (!value) {
      lack(name);
      continue;
    }
    const auto [found, is_new] = counts_.try_emplace(name, *value, 0);
    auto& [last, grown] = found->second;
    has_changed |= is_new || *value != last;
    // One that has been reset starts again from 0.
    grown += *value >= last ? *value - last : *value;
    last = *value;
    values.push_back({{}, name, unit, time_, static_cast<double>(grown) * scale});
  }
  if (has_changed) news_->values.insert(news_->values.end(), values.begin(), values.end());
}

void SystemMetrics::find_files() {
  for (const std::string& name : list_folder(root_ + "/devices/system/cpu")) {
    const std::string file = text("{}/devices/system/cpu/{}/cpufreq/scaling_cur_freq", root_, name);
    if (name.starts_with("cpu") && exists(file)) frequency_files_.push_back(file);
  }
  disks_ = list_folder(root_ + "/block");
  std::erase_if(disks_,
                [](const std::string& name) { return name.starts_with("loop") || name.starts_with("ram"); });
  throttling_file_ = find_throttling_file(root_);
}

void SystemMetrics::read_cpus() {
  std::vector<double> megahertz;
  for (const std::string& file : frequency_files_) {
    if (const std::optional<uint64_t> kilohertz = number_in(file)) {
      megahertz.push_back(static_cast<double>(*kilohertz) / 1e3);
    }
  }
  if (megahertz.empty()) {
    lack("cpu.frequency");
  } else {
    add("cpu.frequency", "MHz",
        std::reduce(megahertz.begin(), megahertz.end()) / static_cast<double>(megahertz.size()));
    add("cpu.frequency.highest", "MHz", std::ranges::max(megahertz));
  }
  enum : uint8_t { idle = 3, waiting_for_io, stolen = 7 };
  const std::vector<uint64_t> ticks = numbers_after(read_file("/proc/stat", 256).value_or(""), "cpu ");
  if (ticks.size() <= stolen) return lack("cpu.utilization");
  const uint64_t all = std::reduce(ticks.begin(), ticks.begin() + stolen + 1);
  const uint64_t busy = all - ticks[idle] - ticks[waiting_for_io];
  if (all <= all_ticks_) return;
  if (!is_first_) {
    add("cpu.utilization", "%",
        std::min(100 * static_cast<double>(busy - busy_ticks_) / static_cast<double>(all - all_ticks_),
                 100.0));
  }
  all_ticks_ = all;
  busy_ticks_ = busy;
}

void SystemMetrics::read_memory() {
  const std::optional<uint64_t> available = number_after(content_of("/proc/meminfo"), "MemAvailable:");
  add("memory.available", "B",
      available ? std::optional(static_cast<double>(*available) * 1024) : std::nullopt);
  std::optional<uint64_t> pages;
  const std::string events = content_of("/proc/vmstat");
  for (const std::string_view line : split(events, '\n')) {
    if (line.starts_with("pgalloc_")) {
      pages = pages.value_or(0) + number_after(line, line.substr(0, line.find(' '))).value_or(0);
    }
  }
  add_counts({{"memory.pages.allocated", "", pages}});
}

void SystemMetrics::read_disks() {
  enum : uint8_t { sectors_read = 2, sectors_written = 6 };
  if (disks_.empty()) lack("disk");
  for (const std::string& disk : disks_) {
    const std::vector<uint64_t> stat = numbers_after(read_line(text("{}/block/{}/stat", root_, disk)), "");
    if (stat.size() <= sectors_written) continue;
    add_counts({{text("disk.{}.read", disk), "B", stat[sectors_read], 512},
                {text("disk.{}.write", disk), "B", stat[sectors_written], 512}});
  }
}

// /proc has all in one file, and for our own network namespace.
void SystemMetrics::read_network() {
  const auto add_interface = [this](std::string_view name, const auto& value_of) {
    std::vector<Count> counts;
    for (const char* way : {"rx", "tx"}) {
      for (size_t kind = 0; const char* what : {"bytes", "packets", "errors"}) {
        counts.push_back(
            {text("net.{}.{}.{}", name, way, what), kind == 0 ? "B" : "", value_of(way, what, kind)});
        ++kind;
      }
    }
    add_counts(counts);
  };
  const bool is_elsewhere = root_ != "/sys";
  const std::vector<std::string> listed =
      is_elsewhere ? list_folder(root_ + "/class/net") : std::vector<std::string>();
  for (const std::string& name : listed) {
    add_interface(name, [&](const char* way, const char* what, size_t) {
      return number_in(text("{}/class/net/{}/statistics/{}_{}", root_, name, way, what));
    });
  }
  const std::string table = listed.empty() ? content_of("/proc/net/dev") : "";
  if (listed.empty() && table.empty()) lack("net");
  for (const std::string_view line : split(table, '\n')) {
    const size_t colon = std::min(line.rfind(':'), line.size());
    const std::vector<uint64_t> numbers = numbers_after(line.substr(colon), ":");
    if (numbers.size() < 16) continue;
    add_interface(trim(line.substr(0, colon)), [&](const char* way, const char*, size_t kind) {
      return std::optional(numbers[(*way == 't' ? 8 : 0) + kind]);
    });
  }
}

void SystemMetrics::read_infiniband() {
  const std::vector<std::string> adapters = list_folder(root_ + "/class/infiniband");
  if (adapters.empty()) lack("infiniband");
  for (const std::string& adapter : adapters) {
    const std::string ports = text("{}/class/infiniband/{}/ports", root_, adapter);
    for (const std::string& port : list_folder(ports)) {
      const auto count = [&](const char* name, const char* file, bool is_data) {
        // Data is counted in words of four bytes.
        return Count{text("infiniband.{}.{}.{}", adapter, port, name), is_data ? "B" : "",
                     number_in(text("{}/{}/counters/{}", ports, port, file)), is_data ? 4.0 : 1.0};
      };
      add_counts({count("rx.bytes", "port_rcv_data", true), count("rx.packets", "port_rcv_packets", false),
                  count("rx.errors", "port_rcv_errors", false), count("tx.bytes", "port_xmit_data", true),
                  count("tx.packets", "port_xmit_packets", false),
                  count("tx.errors", "port_xmit_discards", false)});
    }
  }
}

void SystemMetrics::read_throttling() {
  const std::string stat = content_of(throttling_file_);
  const std::optional<uint64_t> microseconds = number_after(stat, "throttled_usec");
  add_counts({{throttled_metric, "s", microseconds ? microseconds : number_after(stat, "throttled_time"),
               microseconds ? 1e-6 : 1e-9},
              {"cgroup.throttled.periods", "", number_after(stat, "nr_throttled")}});
}

void SystemMetrics::read(trace::Nanos time, MetricNews& news) {
  time_ = time;
  news_ = &news;
  if (is_first_) find_files();
  read_cpus();
  read_memory();
  read_disks();
  read_network();
  read_infiniband();
  read_throttling();
  is_first_ = false;
}

}  // namespace timeloom::record
