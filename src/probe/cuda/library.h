// Finds and opens a libcupti, of any version from 12.0. The probe and the tool share this, so it needs only
// glibc. The headers give the layouts, and the library that is loaded says which of them hold.
#pragma once

#include <cupti_activity.h>
#include <cupti_version.h>

#include <array>
#include <climits>

#if __has_include(<cupti_pmsampling.h>) && __has_include(<cupti_range_profiler.h>)
#define TIMELOOM_CUPTI_COUNTERS
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>
#endif

namespace timeloom::cuda {

// As cuptiGetVersion gives them.
inline constexpr uint32_t cupti_12_4 = 22;
inline constexpr uint32_t cupti_12_8 = 26;
inline constexpr uint32_t cupti_13_0 = 130000;

template <class Signature>
struct Function;

// One that the loaded version lacks answers that it is not implemented.
template <class... Parameters>
struct Function<CUptiResult(Parameters...)> {
  CUptiResult (*address)(Parameters...) = nullptr;

  CUptiResult operator()(Parameters... arguments) const {
    return address != nullptr ? address(arguments...) : CUPTI_ERROR_API_NOT_IMPLEMENTED;
  }
};

// CUpti_SubscriberParams, which headers before 13.0 lack.
struct SubscriberNames {
  size_t size;
  const char* ours;
  char* holder;
  size_t holder_size;
};

// clang-format off
#define TIMELOOM_CUPTI_FUNCTIONS(X) \
  X(GetVersion) X(GetResultString) X(GetTimestamp) X(GetCallbackName) X(GetContextId) X(GetStreamIdEx) \
  X(GetGraphNodeId) X(Subscribe) X(EnableCallback) X(EnableDomain) X(SetThreadIdType) X(ActivityEnable) \
  X(ActivityEnableAndDump) X(ActivityDisable) X(ActivityRegisterCallbacks) X(ActivityRegisterTimestampCallback) \
  X(ActivityFlushAll) X(ActivityGetNextRecord) X(ActivityGetNumDroppedRecords) \
  X(ActivityConfigureUnifiedMemoryCounter) TIMELOOM_CUPTI_COUNTER_FUNCTIONS(X)
#ifdef TIMELOOM_CUPTI_COUNTERS
#define TIMELOOM_CUPTI_COUNTER_FUNCTIONS(X) \
  X(GetDeviceId) X(DeviceGetChipName) X(ProfilerInitialize) X(ProfilerGetCounterAvailability) \
  X(ProfilerHostInitialize) X(ProfilerHostDeinitialize) X(ProfilerHostGetSupportedChips) \
  X(ProfilerHostGetBaseMetrics) X(ProfilerHostGetMetricProperties) X(ProfilerHostConfigAddMetrics) \
  X(ProfilerHostGetConfigImageSize) X(ProfilerHostGetConfigImage) X(ProfilerHostGetNumOfPasses) \
  X(ProfilerHostEvaluateToGpuValues) X(PmSamplingGetCounterAvailability) X(PmSamplingEnable) \
  X(PmSamplingDisable) X(PmSamplingSetConfig) X(PmSamplingStart) X(PmSamplingStop) X(PmSamplingDecodeData) \
  X(PmSamplingGetCounterDataSize) X(PmSamplingCounterDataImageInitialize) X(PmSamplingGetCounterDataInfo) \
  X(PmSamplingCounterDataGetSampleInfo) X(RangeProfilerEnable) X(RangeProfilerDisable) \
  X(RangeProfilerSetConfig) X(RangeProfilerStart) X(RangeProfilerStop) X(RangeProfilerDecodeData) \
  X(RangeProfilerGetCounterDataSize) X(RangeProfilerCounterDataImageInitialize) \
  X(RangeProfilerGetCounterDataInfo)
#else
#define TIMELOOM_CUPTI_COUNTER_FUNCTIONS(X)
#endif
// Those that the oldest headers which we build with lack.
#define TIMELOOM_CUPTI_NEWER_FUNCTIONS(X) \
  X(Subscribe_v2, CUpti_SubscriberHandle*, CUpti_CallbackFunc, void*, SubscriberNames*) \
  X(ActivityEnableRuntimeApi, CUpti_CallbackId, uint8_t) X(ActivityEnableDriverApi, CUpti_CallbackId, uint8_t) \
  X(ActivityEnableAllSyncRecords, uint8_t) X(ActivityEnableCudaEventDeviceTimestamps, uint8_t)
// clang-format on

using Path = std::array<char, PATH_MAX>;

struct Library {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a name
#define TIMELOOM_DECLARE(name) Function<decltype(::cupti##name)> name;
#define TIMELOOM_DECLARE_NEWER(name, ...) Function<CUptiResult(__VA_ARGS__)> name;
  TIMELOOM_CUPTI_FUNCTIONS(TIMELOOM_DECLARE)
  TIMELOOM_CUPTI_NEWER_FUNCTIONS(TIMELOOM_DECLARE_NEWER)
#undef TIMELOOM_DECLARE
#undef TIMELOOM_DECLARE_NEWER

  uint32_t version = 0;
  Path path{};
};

extern Library cupti;

enum class Search : uint8_t { found, nothing, too_new, override_failed };

// Fills `cupti`. After too_new its path is that library's, and after override_failed the loader's message.
Search open_cupti();

// Counters need two more libraries, which lie beside libcupti where the loader may not look.
void open_counter_libraries();

const char* result_name(CUptiResult result);

}  // namespace timeloom::cuda
