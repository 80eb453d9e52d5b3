// What the machine does meanwhile, from /proc and /sys.
#pragma once

#include "record/metrics/metric_value.h"

namespace timeloom::record {

inline constexpr const char* throttled_metric = "cgroup.throttled";

class SystemMetrics {
 public:
  explicit SystemMetrics(std::string sysfs_root) : root_(std::move(sysfs_root)) {}

  void read(trace::Nanos time, MetricNews& news);

 private:
  struct Count {
    std::string name;
    const char* unit;
    std::optional<uint64_t> value;
    double scale = 1;
  };

  void find_files();
  void read_cpus();
  void read_memory();
  void read_disks();
  void read_network();
  void read_infiniband();
  void read_throttling();
  void add(const char* name, const char* unit, std::optional<double> value);
  // The counts of one device, from the first round on. After that round they are added only when one changes.
  void add_counts(const std::vector<Count>& counts);
  void lack(const std::string& name);

  std::string root_;
  bool is_first_ = true;
  trace::Nanos time_ = 0;
  MetricNews* news_ = nullptr;
  std::vector<std::string> frequency_files_;
  std::vector<std::string> disks_;
  std::string throttling_file_;
  uint64_t busy_ticks_ = 0;
  uint64_t all_ticks_ = 0;
  // The last reading, and how much it has grown in all.
  std::map<std::string, std::pair<uint64_t, uint64_t>> counts_;
};

}  // namespace timeloom::record
