// What a chip can count. None of this needs a GPU.
#include <algorithm>
#include <map>
#include <utility>

#include "probe/cuda/tool/tool.h"

#ifdef TIMELOOM_CUPTI_COUNTERS
// NOLINTBEGIN(bugprone-sizeof-expression): the last parameter is often a pointer
namespace timeloom::cuda {
namespace {

#define SHARE ".avg.pct_of_peak_sustained_elapsed"

// Chips differ in their counters' names, and in which go into one pass. The first of each name that fits is
// used.
constexpr auto candidates = std::to_array<Metric>({
    {"gpu.sm.active", "%", "sm__cycles_active" SHARE},
    {"gpu.tensor.active", "%", "sm__pipe_tensor_cycles_active_realtime_v2" SHARE},
    {"gpu.tensor.active", "%", "sm__pipe_tensor_cycles_active_realtime" SHARE},
    {"gpu.tensor.active", "%", "sm__pipe_tensor_cycles_active" SHARE},
    {"gpu.dram.read", "%", "dram__read_throughput" SHARE},
    {"gpu.dram.read", "%", "dramc__read_throughput" SHARE},
    {"gpu.dram.write", "%", "dram__write_throughput" SHARE},
    {"gpu.dram.write", "%", "dramc__write_throughput" SHARE},
    {"gpu.pcie.read", "B/s", "pcie__read_bytes.sum.per_second"},
    {"gpu.pcie.read", "B/s", "PCI.TriageCompute.pcie__read_bytes.sum.per_second"},
    {"gpu.pcie.write", "B/s", "pcie__write_bytes.sum.per_second"},
    {"gpu.pcie.write", "B/s", "PCI.TriageCompute.pcie__write_bytes.sum.per_second"},
    {"gpu.nvlink.read", "B/s", "nvlrx__bytes.sum.per_second"},
    {"gpu.nvlink.write", "B/s", "nvltx__bytes.sum.per_second"},
    {"gpu.sm.issue", "%", "sm__inst_executed_realtime" SHARE},
    {"gpu.sm.occupancy", "%", "tpc__warps_active_shader_cs_realtime" SHARE},
    {"gpu.sm.occupancy", "%", "sm__warps_active_realtime" SHARE},
    {"gpu.active", "%", "gr__cycles_active" SHARE},
});

// Each base name, with the suffix that most people mean by it.
std::map<std::string, const char*> base_names(CUpti_Profiler_Host_Object* host) {
  std::map<std::string, const char*> names;
  for (const auto& [type, suffix] : {std::pair(CUPTI_METRIC_TYPE_COUNTER, ".sum"),
                                     {CUPTI_METRIC_TYPE_RATIO, ".ratio"},
                                     {CUPTI_METRIC_TYPE_THROUGHPUT, SHARE}}) {
    auto query = TIMELOOM_PARAMETERS(CUpti_Profiler_Host_GetBaseMetrics_Params, numMetrics);
    query.pHostObject = host;
    query.metricType = type;
    if (cupti.ProfilerHostGetBaseMetrics(&query) != CUPTI_SUCCESS) continue;
    for (const char* name : std::span(query.ppMetricNames, query.numMetrics)) names[name] = suffix;
  }
  return names;
}

CUpti_Profiler_Host_Object* open_chip(const std::string& name) {
  CUpti_Profiler_Host_Object* host = nullptr;
  const CUptiResult result = open_host(CUPTI_PROFILER_TYPE_RANGE_PROFILER, {name.c_str()}, host);
  if (result == CUPTI_SUCCESS) {
    say({"chip", name});
  } else {
    say_refusal(result);
  }
  return host;
}

}  // namespace

std::vector<Metric> default_metrics(const Chip& chip) {
  std::vector<Metric> chosen;
  std::vector<const char*> counters;
  CounterSet trial;
  for (const Metric& metric : candidates) {
    if (!chosen.empty() && std::string_view(chosen.back().name) == metric.name) continue;
    counters.push_back(metric.counter);
    if (trial.configure(CUPTI_PROFILER_TYPE_PM_SAMPLING, chip, counters) == CUPTI_SUCCESS &&
        trial.passes() == 1) {
      chosen.push_back(metric);
    } else {
      counters.pop_back();
    }
  }
  trial.release();
  return chosen;
}

void say_metrics(const std::vector<Metric>& metrics) {
  std::string absent;
  for (const Metric& metric : metrics) say({"metric", metric.name, metric.unit, metric.counter});
  for (std::string_view last; const Metric& candidate : candidates) {
    const std::string_view name = candidate.name;
    if (std::exchange(last, name) == name || std::ranges::count(metrics, name, &Metric::name) > 0) continue;
    absent.append(absent.empty() ? "" : ",").append(name);
  }
  if (!absent.empty()) say({"absent", absent});
}

void list_chips() {
  auto query = TIMELOOM_PARAMETERS(CUpti_Profiler_Host_GetSupportedChips_Params, ppChipNames);
  if (const CUptiResult result = cupti.ProfilerHostGetSupportedChips(&query)) return say_refusal(result);
  for (const char* name : std::span(query.ppChipNames, query.numChips)) say({"chip", name});
}

void list_counters(const std::string& chip_name) {
  CUpti_Profiler_Host_Object* host = open_chip(chip_name);
  if (host == nullptr) return list_chips();
  say_metrics(default_metrics({chip_name.c_str()}));
  for (const auto& [name, suffix] : base_names(host)) {
    auto query = TIMELOOM_PARAMETERS(CUpti_Profiler_Host_GetMetricProperties_Params, metricType);
    query.pHostObject = host;
    query.pMetricName = name.c_str();
    cupti.ProfilerHostGetMetricProperties(&query);
    say({"counter", name, query.pDimUnit != nullptr ? query.pDimUnit : "",
         query.pDescription != nullptr ? query.pDescription : ""});
  }
  close_host(host);
}

void resolve_counters(const std::string& chip_name, const std::vector<std::string>& names) {
  CUpti_Profiler_Host_Object* host = open_chip(chip_name);
  if (host == nullptr) return;
  const std::map<std::string, const char*> bases = base_names(host);
  close_host(host);
  for (const std::string& given : names) {
    const std::string name = bases.contains(given) ? given + bases.at(given) : given;
    const char* one = name.c_str();
    CounterSet trial;
    const CUptiResult result =
        trial.configure(CUPTI_PROFILER_TYPE_RANGE_PROFILER, {chip_name.c_str()}, {&one, 1});
    trial.release();
    if (result == CUPTI_SUCCESS) {
      say({"resolved", name});
      continue;
    }
    say({"unknown", given});
    for (const auto& [base, suffix] : bases) say({"counter", base});
    return;
  }
}

}  // namespace timeloom::cuda
// NOLINTEND(bugprone-sizeof-expression)
#endif
