// An NVML whose GPU number N is at 40 + N degrees, and whose own numbers run the other way from CUDA's.
// Only GPU 0 has NVLink, an encoder, and the newer calls. Options: nvml_error=N; nvml_hangs.
#include <nvml.h>
#include <unistd.h>

#include "record/gpu/nvml_abi.h"
#include "stand_in/stand_in.h"

namespace ours = timeloom::nvml;
using namespace stand_in;

static_assert(sizeof(ours::Utilization) == sizeof(nvmlUtilization_t) &&
              offsetof(ours::Utilization, memory) == offsetof(nvmlUtilization_t, memory));
static_assert(sizeof(ours::Memory) == sizeof(nvmlMemory_t) &&
              offsetof(ours::Memory, used) == offsetof(nvmlMemory_t, used));
static_assert(sizeof(ours::PciInfo) == sizeof(nvmlPciInfo_t) && offsetof(nvmlPciInfo_t, busIdLegacy) == 0);
static_assert(sizeof(ours::FieldValue) == sizeof(nvmlFieldValue_t) &&
              offsetof(ours::FieldValue, type) == offsetof(nvmlFieldValue_t, valueType) &&
              offsetof(ours::FieldValue, result) == offsetof(nvmlFieldValue_t, nvmlReturn) &&
              offsetof(ours::FieldValue, value) == offsetof(nvmlFieldValue_t, value));
static_assert(ours::power_cap == nvmlClocksEventReasonSwPowerCap &&
              ours::sync_boost == nvmlClocksEventReasonSyncBoost &&
              ours::hardware_slowdown == nvmlClocksThrottleReasonHwSlowdown &&
              ours::software_thermal == nvmlClocksEventReasonSwThermalSlowdown &&
              ours::hardware_thermal == nvmlClocksThrottleReasonHwThermalSlowdown &&
              ours::power_brake == nvmlClocksThrottleReasonHwPowerBrakeSlowdown);

namespace {

unsigned gpu_of(nvmlDevice_t device) {
  return static_cast<unsigned>(reinterpret_cast<uintptr_t>(device) - 1);
}

template <class Value>
nvmlReturn_t give(Value* to, Value value, bool is_supported = true) {
  if (is_supported) *to = value;
  return is_supported ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name): NVIDIA's
nvmlReturn_t nvmlInit_v2() {
  while (option("nvml_hangs")) pause();
  return static_cast<nvmlReturn_t>(number("nvml_error"));
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char* uuid, nvmlDevice_t* device) {
  for (uintptr_t gpu = 0; gpu < 8; ++gpu) {
    std::string wanted = "GPU-xxxx-xx-xx-xx-xxxxxx";
    for (size_t at = 0; (at = wanted.find('x')) != std::string::npos;) {
      wanted.replace(at, 1, "a" + std::to_string(gpu));
    }
    if (wanted == uuid) return give(device, reinterpret_cast<nvmlDevice_t>(gpu + 1));
  }
  return NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetIndex(nvmlDevice_t device, unsigned* to) { return give(to, 7 - gpu_of(device)); }
nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t /*device*/, nvmlPciInfo_t* to) {
  return give(to, {"0000:3B:00.0"});
}
nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t /*device*/, nvmlUtilization_t* to) {
  return give(to, {87, 31});
}
nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t /*device*/, nvmlMemory_t* to) {
  return give(to, {9000, 3000, 6000});
}
nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t /*device*/, unsigned* to) { return give(to, 70'000U); }
nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t /*device*/, unsigned* to) {
  return give(to, 700'000U);
}
nvmlReturn_t nvmlDeviceGetCurrPcieLinkGeneration(nvmlDevice_t /*device*/, unsigned* to) {
  return give(to, 5U);
}
nvmlReturn_t nvmlDeviceGetCurrPcieLinkWidth(nvmlDevice_t /*device*/, unsigned* to) { return give(to, 16U); }

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor, unsigned* to) {
  return give(to, 40 + gpu_of(device), sensor == NVML_TEMPERATURE_GPU);
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t /*device*/, nvmlClockType_t clock, unsigned* to) {
  return give(to, clock == NVML_CLOCK_SM ? 1980U : 2619U, clock == NVML_CLOCK_SM || clock == NVML_CLOCK_MEM);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device, unsigned long long* to) {
  return give<unsigned long long>(to, nvmlClocksEventReasonSwPowerCap, gpu_of(device) == 0);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t /*device*/, unsigned long long* to) {
  return give<unsigned long long>(to, nvmlClocksThrottleReasonHwThermalSlowdown);
}

nvmlReturn_t nvmlDeviceGetPcieThroughput(nvmlDevice_t /*device*/, nvmlPcieUtilCounter_t counter,
                                         unsigned* to) {
  usleep(20'000);
  return give(to, counter == NVML_PCIE_UTIL_TX_BYTES ? 1000U : 2000U);
}

nvmlReturn_t nvmlDeviceGetEncoderUtilization(nvmlDevice_t device, unsigned* to, unsigned* /*period*/) {
  return give(to, 12U, gpu_of(device) == 0);
}
nvmlReturn_t nvmlDeviceGetDecoderUtilization(nvmlDevice_t /*device*/, unsigned* to, unsigned* /*period*/) {
  return give(to, 0U);
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link, nvmlEnableState_t* to) {
  return give(to, link == 3 ? NVML_FEATURE_ENABLED : NVML_FEATURE_DISABLED, gpu_of(device) == 0);
}

// The links send a KiB each microsecond, and receive twice that. A GPU with none answers with zeros.
nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t* fields) {
  for (nvmlFieldValue_t* field = fields; field < fields + count; ++field) {
    if (field->fieldId == NVML_FI_DEV_POWER_INSTANT) {
      field->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
      field->value.ullVal = ~0ULL;
      field->nvmlReturn = give(&field->value.uiVal, 350'500U, gpu_of(device) == 0);
    } else {
      const uint64_t rate = field->fieldId == NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX   ? 1
                            : field->fieldId == NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX ? 2
                                                                                      : 0;
      field->valueType = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
      field->nvmlReturn = give<unsigned long long>(
          &field->value.ullVal, gpu_of(device) == 0 ? rate * now() / 1000 : 0, field->scopeId == UINT32_MAX);
    }
  }
  return NVML_SUCCESS;
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
