// CUPTI's counters. Names and configurations are the real host library's. Only the values are made up: in a
// sample, counter N is 10 (N + 1); for a kernel, a sum is (N + 1) times its blocks, and any other is its
// blocks.
//
// Options: chip=NAME; counter_error=N; overflow.
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>

#include "stand_in/cupti.h"

namespace stand_in {
namespace {

// What a counter data image holds here.
struct Data {
  uint64_t capacity;
  uint64_t count;
  uint64_t first_time;
  uint64_t blocks;
};

enum class Step { enabled, configured, started, stopped };

struct Profiler {
  Step step = Step::enabled;
  uint64_t interval = 0;
  uint64_t next_time = 0;
  Data* data = nullptr;
  uint64_t blocks = 0;
};

bool is_initialised = false;
std::atomic<Profiler*> counting = nullptr;

const std::string& chip() {
  static const std::string& name = *new std::string(option("chip").value_or("GH100"));
  return name;
}

template <class Object>
CUptiResult enable(Object*& handle) {
  expect(is_initialised, "63: counters were enabled before the profiler was initialised");
  const auto error = static_cast<CUptiResult>(number("counter_error"));
  if (error == CUPTI_SUCCESS) handle = reinterpret_cast<Object*>(new Profiler);
  return error;
}

template <class Object>
Profiler& step(Object* handle, std::initializer_list<Step> from, Step to) {
  Profiler& profiler = *reinterpret_cast<Profiler*>(handle);
  check_call();
  expect(std::ranges::find(from, std::exchange(profiler.step, to)) != from.end(),
         "63: a step is out of order");
  return profiler;
}

size_t passes_of(const uint8_t* image, size_t size) {
  CUpti_Profiler_Host_GetNumOfPasses_Params query = {CUpti_Profiler_Host_GetNumOfPasses_Params_STRUCT_SIZE,
                                                     nullptr, size, const_cast<uint8_t*>(image)};
  return REAL(cuptiProfilerHostGetNumOfPasses)(&query) == CUPTI_SUCCESS ? query.numOfPasses : 0;
}

}  // namespace

void count_kernel(uint32_t blocks) {
  if (Profiler* profiler = counting) profiler->blocks = blocks;
}

}  // namespace stand_in

using namespace stand_in;

#define FORWARD(name, Parameters)                                                            \
  CUptiResult name(Parameters* parameters) { /* NOLINT(bugprone-macro-parentheses) */        \
    return REAL(name) != nullptr ? REAL(name)(parameters) : CUPTI_ERROR_API_NOT_IMPLEMENTED; \
  }

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name): NVIDIA's
FORWARD(cuptiProfilerHostInitialize, CUpti_Profiler_Host_Initialize_Params)
FORWARD(cuptiProfilerHostDeinitialize, CUpti_Profiler_Host_Deinitialize_Params)
FORWARD(cuptiProfilerHostGetSupportedChips, CUpti_Profiler_Host_GetSupportedChips_Params)
FORWARD(cuptiProfilerHostGetBaseMetrics, CUpti_Profiler_Host_GetBaseMetrics_Params)
FORWARD(cuptiProfilerHostGetMetricProperties, CUpti_Profiler_Host_GetMetricProperties_Params)
FORWARD(cuptiProfilerHostConfigAddMetrics, CUpti_Profiler_Host_ConfigAddMetrics_Params)
FORWARD(cuptiProfilerHostGetConfigImageSize, CUpti_Profiler_Host_GetConfigImageSize_Params)
FORWARD(cuptiProfilerHostGetConfigImage, CUpti_Profiler_Host_GetConfigImage_Params)
FORWARD(cuptiProfilerHostGetNumOfPasses, CUpti_Profiler_Host_GetNumOfPasses_Params)

CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params* /*parameters*/) {
  is_initialised = true;
  return real_function("cuptiPmSamplingEnable") != nullptr ? CUPTI_SUCCESS : CUPTI_ERROR_API_NOT_IMPLEMENTED;
}

CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params* query) {
  expect(is_initialised, "63: the chip was asked for before the profiler was initialised");
  query->pChipName = chip().c_str();
  return CUPTI_SUCCESS;
}

// An empty image, which the host library takes as "all that the chip has".
CUptiResult cuptiProfilerGetCounterAvailability(CUpti_Profiler_GetCounterAvailability_Params* /*query*/) {
  return CUPTI_SUCCESS;
}
CUptiResult cuptiPmSamplingGetCounterAvailability(CUpti_PmSampling_GetCounterAvailability_Params* /*query*/) {
  return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostEvaluateToGpuValues(CUpti_Profiler_Host_EvaluateToGpuValues_Params* query) {
  const auto& data = *reinterpret_cast<const Data*>(query->pCounterDataImage);
  expect(query->rangeIndex < data.count, "63: a sample that is not there was evaluated");
  for (size_t i = 0; i < query->numMetrics; ++i) {
    const bool is_sum = std::string_view(query->ppMetricNames[i]).ends_with(".sum");
    query->pMetricValues[i] =
        static_cast<double>(data.blocks == 0 ? 10 * (i + 1) : data.blocks * (is_sum ? i + 1 : 1));
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingEnable(CUpti_PmSampling_Enable_Params* parameters) {
  return enable(parameters->pPmSamplingObject);
}

CUptiResult cuptiPmSamplingSetConfig(CUpti_PmSampling_SetConfig_Params* set) {
  expect(passes_of(set->pConfig, set->configSize) == 1, "62: the sampled counters take several passes");
  expect(set->triggerMode == CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL ||
             !(chip().starts_with("TU") || chip() == "GA100"),
         "64: the chip has no trigger in nanoseconds");
  step(set->pPmSamplingObject, {Step::enabled}, Step::configured).interval = set->samplingInterval;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingGetCounterDataSize(CUpti_PmSampling_GetCounterDataSize_Params* query) {
  query->counterDataSize = sizeof(Data) + query->maxSamples;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingCounterDataImageInitialize(
    CUpti_PmSampling_CounterDataImage_Initialize_Params* image) {
  *reinterpret_cast<Data*>(image->pCounterData) = {image->counterDataSize - sizeof(Data)};
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingStart(CUpti_PmSampling_Start_Params* start) {
  step(start->pPmSamplingObject, {Step::configured}, Step::started).next_time = now(CLOCK_REALTIME);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingDecodeData(CUpti_PmSampling_DecodeData_Params* decode) {
  Profiler& profiler = *reinterpret_cast<Profiler*>(decode->pPmSamplingObject);
  Data& data = *reinterpret_cast<Data*>(decode->pCounterDataImage);
  expect(profiler.step >= Step::started && data.capacity > 0 && data.count == 0,
         "63: the image was not made ready");
  data.count = std::min((now(CLOCK_REALTIME) - profiler.next_time) / profiler.interval, data.capacity);
  data.first_time = std::exchange(profiler.next_time, profiler.next_time + data.count * profiler.interval);
  decode->decodeStopReason = data.count == data.capacity
                                 ? CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL
                                 : CUPTI_PM_SAMPLING_DECODE_STOP_REASON_END_OF_RECORDS;
  decode->overflow = option("overflow") ? 1 : 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingGetCounterDataInfo(CUpti_PmSampling_GetCounterDataInfo_Params* query) {
  query->numCompletedSamples = reinterpret_cast<const Data*>(query->pCounterDataImage)->count;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingCounterDataGetSampleInfo(
    CUpti_PmSampling_CounterData_GetSampleInfo_Params* query) {
  const uint64_t interval = reinterpret_cast<Profiler*>(query->pPmSamplingObject)->interval;
  query->startTimestamp =
      reinterpret_cast<const Data*>(query->pCounterDataImage)->first_time + query->sampleIndex * interval;
  query->endTimestamp = query->startTimestamp + interval;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingStop(CUpti_PmSampling_Stop_Params* stop) {
  step(stop->pPmSamplingObject, {Step::started}, Step::stopped);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingDisable(CUpti_PmSampling_Disable_Params* disable) {
  step(disable->pPmSamplingObject, {Step::enabled, Step::configured, Step::stopped}, Step::enabled);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerEnable(CUpti_RangeProfiler_Enable_Params* parameters) {
  return enable(parameters->pRangeProfilerObject);
}

CUptiResult cuptiRangeProfilerGetCounterDataSize(CUpti_RangeProfiler_GetCounterDataSize_Params* query) {
  query->counterDataSize = sizeof(Data);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerCounterDataImageInitialize(
    CUpti_RangeProfiler_CounterDataImage_Initialize_Params* image) {
  *reinterpret_cast<Data*>(image->pCounterData) = {1};
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerSetConfig(CUpti_RangeProfiler_SetConfig_Params* set) {
  expect(passes_of(set->pConfig, set->configSize) > 0, "63: the configuration is not the host library's");
  step(set->pRangeProfilerObject, {Step::enabled, Step::stopped}, Step::configured).data =
      reinterpret_cast<Data*>(set->pCounterDataImage);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerStart(CUpti_RangeProfiler_Start_Params* start) {
  Profiler& profiler = step(start->pRangeProfilerObject, {Step::configured}, Step::started);
  profiler.blocks = 0;
  expect(counting.exchange(&profiler) == nullptr, "62: two kernels are counted at once");
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerStop(CUpti_RangeProfiler_Stop_Params* stop) {
  step(stop->pRangeProfilerObject, {Step::started}, Step::stopped);
  counting = nullptr;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerDecodeData(CUpti_RangeProfiler_DecodeData_Params* decode) {
  const Profiler& profiler = step(decode->pRangeProfilerObject, {Step::stopped}, Step::stopped);
  expect(profiler.data->count == 0, "63: the image was not made ready");
  *profiler.data = {1, profiler.blocks > 0 ? 1U : 0U, 0, profiler.blocks};
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerGetCounterDataInfo(CUpti_RangeProfiler_GetCounterDataInfo_Params* query) {
  query->numTotalRanges = reinterpret_cast<const Data*>(query->pCounterDataImage)->count;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiRangeProfilerDisable(CUpti_RangeProfiler_Disable_Params* disable) {
  step(disable->pRangeProfilerObject, {Step::enabled, Step::stopped}, Step::enabled);
  return CUPTI_SUCCESS;
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
