// timeloom-cuda-tool does all that the recorder and `status` need of CUPTI, in a process of its own, so that
// a crash or a hang in it harms nothing. It answers in lines of fields with tabs between:
//
//   problem   PROBLEM CODE DETAIL        a wire::gpu::Problem
//   library   PATH VERSION
//   driver    VERSION
//   device    INDEX UUID NAME CHIP
//   tracing                              CUPTI took our subscription
//   counting                             and lets us read counters
//   chip      NAME                       the lines that follow are about it
//   metric    NAME UNIT COUNTER          one of the default set for the timeline, in the order of the samples
//   absent    NAME,...                   those of the default set that it cannot sample
//   counter   NAME UNIT DESCRIPTION
//   resolved  NAME / unknown NAME
//   sample    INDEX TIME VALUE...        the time is on CLOCK_MONOTONIC
#pragma once

#include <string>
#include <vector>

#include "probe/cuda/counter_set.h"
#include "wire/gpu.h"

namespace timeloom::cuda {

using wire::gpu::Problem;

void say(std::initializer_list<std::string> fields);
void say_problem(Problem problem, uint32_t code = 0, const std::string& detail = "");
// For a call that has to do with counters.
void say_refusal(CUptiResult result);

struct Device {
  int index = 0;
  std::string uuid;
  std::string name;
  std::string chip;
};

// These say what goes wrong. The first also loads the driver, if there is one, so that CUPTI is chosen for
// it.
bool start_library();
std::vector<Device> start_driver();
void say_device(const Device& device);

#ifdef TIMELOOM_CUPTI_COUNTERS
// Fills in the chips.
bool start_counters(std::vector<Device>& devices);

struct Metric {
  const char* name;
  const char* unit;
  const char* counter;
};

// As much of the default set as the chip can sample in one pass.
std::vector<Metric> default_metrics(const Chip& chip);
void say_metrics(const std::vector<Metric>& metrics);

void list_chips();
void list_counters(const std::string& chip_name);
void resolve_counters(const std::string& chip_name, const std::vector<std::string>& names);

void check_counting(const Device& device);
// Until the standard input ends.
void sample(const std::vector<Device>& devices, uint64_t frequency);
#endif

}  // namespace timeloom::cuda
