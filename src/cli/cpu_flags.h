#pragma once

#include "cli/command_line.h"
#include "record/options.h"

namespace timeloom::cli {

// The flags of `profile` for samples, stacks, scheduling, counters and metrics.
class CpuFlags {
 public:
  explicit CpuFlags(record::Options& options) : options_(options) {}

  void add_to(std::vector<Flag>& flags);
  // After the flags are parsed. Throws Error.
  void settle();

 private:
  void add_sampling(std::vector<Flag>& flags);
  void set_cuda_stacks(const std::string& value);
  void set_pytorch(const std::string& value);
  void set_counters(const std::string& value);

  record::Options& options_;
  std::optional<trace::Nanos> os_threshold_;
  bool has_cuda_stacks_ = false;
};

}  // namespace timeloom::cli
