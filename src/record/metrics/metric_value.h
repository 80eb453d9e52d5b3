#pragma once

#include <string>
#include <vector>

#include "record/census.h"
#include "wire/cpu.h"

namespace timeloom::record {

struct MetricValue {
  // With no pid, it is the host's.
  Who who;
  std::string name;
  const char* unit;
  trace::Nanos time;
  double value;
};

// What one round of the sampler has found.
struct MetricNews {
  struct Times {
    Who who;
    ThreadTimes times;
  };

  std::vector<MetricValue> values;
  std::vector<Times> times;
  // Names of metrics that the host or a process does not have.
  std::vector<std::pair<Who, std::string>> unavailable;
};

}  // namespace timeloom::record
