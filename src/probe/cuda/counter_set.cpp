#include "probe/cuda/counter_set.h"

#include <cstdlib>

#ifdef TIMELOOM_CUPTI_COUNTERS
// NOLINTBEGIN(bugprone-sizeof-expression): the last parameter is often a pointer
namespace timeloom::cuda {

bool Image::resize(size_t new_size) {
  std::free(bytes);
  bytes = new_size > 0 ? static_cast<uint8_t*>(std::calloc(new_size, 1)) : nullptr;
  size = bytes != nullptr ? new_size : 0;
  return size == new_size;
}

CUptiResult start_profiler() {
  if (cupti.ProfilerHostInitialize.address == nullptr) return CUPTI_ERROR_API_NOT_IMPLEMENTED;
  auto start = TIMELOOM_PARAMETERS(CUpti_Profiler_Initialize_Params, pPriv);
  return cupti.ProfilerInitialize(&start);
}

CUptiResult chip_name_of(size_t device, Chip& chip) {
  auto query = TIMELOOM_PARAMETERS(CUpti_Device_GetChipName_Params, pChipName);
  query.deviceIndex = device;
  const CUptiResult result = cupti.DeviceGetChipName(&query);
  chip.name = query.pChipName;
  return result;
}

CUptiResult open_host(CUpti_ProfilerType type, const Chip& chip, CUpti_Profiler_Host_Object*& host) {
  auto open = TIMELOOM_PARAMETERS(CUpti_Profiler_Host_Initialize_Params, pHostObject);
  open.profilerType = type;
  open.pChipName = chip.name;
  open.pCounterAvailabilityImage = chip.availability.bytes;
  const CUptiResult result = cupti.ProfilerHostInitialize(&open);
  host = result == CUPTI_SUCCESS ? open.pHostObject : nullptr;
  return result;
}

void close_host(CUpti_Profiler_Host_Object* host) {
  auto close = TIMELOOM_PARAMETERS(CUpti_Profiler_Host_Deinitialize_Params, pHostObject);
  close.pHostObject = host;
  if (host != nullptr) cupti.ProfilerHostDeinitialize(&close);
}

// All names go into a new host object in one call: each further call would start another pass, and one that
// fails spoils the object.
CUptiResult CounterSet::configure(CUpti_ProfilerType type, const Chip& chip, std::span<const char*> names) {
  release();
  names_ = names;
  if (const CUptiResult result = open_host(type, chip, host_)) return result;
  auto add = TIMELOOM_PARAMETERS(CUpti_Profiler_Host_ConfigAddMetrics_Params, numMetrics);
  add.pHostObject = host_;
  add.ppMetricNames = names.data();
  add.numMetrics = names.size();
  if (const CUptiResult result = cupti.ProfilerHostConfigAddMetrics(&add)) return result;

  auto measure = TIMELOOM_PARAMETERS(CUpti_Profiler_Host_GetConfigImageSize_Params, configImageSize);
  measure.pHostObject = host_;
  if (const CUptiResult result = cupti.ProfilerHostGetConfigImageSize(&measure)) return result;
  if (!configuration_.resize(measure.configImageSize)) return CUPTI_ERROR_OUT_OF_MEMORY;
  auto fill = TIMELOOM_PARAMETERS(CUpti_Profiler_Host_GetConfigImage_Params, pConfigImage);
  fill.pHostObject = host_;
  fill.configImageSize = configuration_.size;
  fill.pConfigImage = configuration_.bytes;
  if (const CUptiResult result = cupti.ProfilerHostGetConfigImage(&fill)) return result;

  auto count = TIMELOOM_PARAMETERS(CUpti_Profiler_Host_GetNumOfPasses_Params, numOfPasses);
  count.configImageSize = configuration_.size;
  count.pConfigImage = configuration_.bytes;
  const CUptiResult result = cupti.ProfilerHostGetNumOfPasses(&count);
  passes_ = count.numOfPasses;
  return result;
}

void CounterSet::release() {
  close_host(host_);
  host_ = nullptr;
  configuration_.resize(0);
  passes_ = 0;
}

const char* CounterSet::unit_of(const char* name) const {
  auto query = TIMELOOM_PARAMETERS(CUpti_Profiler_Host_GetMetricProperties_Params, metricType);
  query.pHostObject = host_;
  query.pMetricName = name;
  const bool is_known = cupti.ProfilerHostGetMetricProperties(&query) == CUPTI_SUCCESS;
  return is_known && query.pDimUnit != nullptr ? query.pDimUnit : "";
}

CUptiResult CounterSet::evaluate(const Image& data, size_t index, double* values) const {
  auto query = TIMELOOM_PARAMETERS(CUpti_Profiler_Host_EvaluateToGpuValues_Params, pMetricValues);
  query.pHostObject = host_;
  query.pCounterDataImage = data.bytes;
  query.counterDataImageSize = data.size;
  query.rangeIndex = index;
  query.ppMetricNames = names_.data();
  query.numMetrics = names_.size();
  query.pMetricValues = values;
  return cupti.ProfilerHostEvaluateToGpuValues(&query);
}

}  // namespace timeloom::cuda
// NOLINTEND(bugprone-sizeof-expression)
#endif
