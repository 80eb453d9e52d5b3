// Reads the metrics of one NVIDIA GPU that need no privilege. It has a thread of its own, because some
// readings take 20 ms, and a sick driver can take for ever.
#pragma once

#include <memory>
#include <string>
#include <vector>

namespace timeloom::record {

class NvmlSampler {
 public:
  struct Metric {
    const char* name;
    const char* unit;
  };
  struct Reading {
    Metric metric;
    uint64_t time;  // CLOCK_MONOTONIC
    double value;
  };
  struct News {
    std::vector<Reading> readings;
    // Attributes for the device's track. `unavailable` lists the metrics that have never had a value.
    std::vector<std::pair<std::string, std::string>> facts;
    // Why there will be no readings.
    std::string failure;
  };
  struct Shared;

  NvmlSampler(std::string uuid, double frequency);
  NvmlSampler(const NvmlSampler&) = delete;
  NvmlSampler& operator=(const NvmlSampler&) = delete;
  ~NvmlSampler();

  News take();
  // No round of readings begins after this.
  void ask_to_stop();
  void wait_until_stopped(int seconds);

 private:
  std::shared_ptr<Shared> shared_;
};

}  // namespace timeloom::record
