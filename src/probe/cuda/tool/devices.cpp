#include <dlfcn.h>

#include <cstdio>

#include "probe/cuda/tool/tool.h"

namespace timeloom::cuda {
namespace {

// The macros of cuda.h would add a version to some names.
template <class... Arguments>
int call(void* driver, const char* name, Arguments... arguments) {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name));
  return function != nullptr ? function(arguments...) : CUDA_ERROR_NOT_FOUND;
}

}  // namespace

bool start_library() {
  const Search search = open_cupti();
  if (search == Search::found) {
    say({"library", cupti.path.data(), std::to_string(cupti.version)});
  } else {
    say_problem(search == Search::too_new ? Problem::library_too_new : Problem::no_library, 0,
                cupti.path.data());
  }
  return search == Search::found;
}

std::vector<Device> start_driver() {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  int count = 0;
  int result = driver != nullptr ? call(driver, "cuInit", 0U) : 0;
  if (driver != nullptr && result == CUDA_SUCCESS) result = call(driver, "cuDeviceGetCount", &count);
  if (count == 0) {
    say_problem(Problem::no_driver,
                static_cast<uint32_t>(driver != nullptr && result == 0 ? CUDA_ERROR_NO_DEVICE : result));
    return {};
  }
  int version = 0;
  call(driver, "cuDriverGetVersion", &version);
  say({"driver", std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10)});

  std::vector<Device> devices;
  for (int index = 0; index < count; ++index) {
    CUdevice handle = 0;
    std::array<char, 256> name{};
    std::array<uint8_t, 16> uuid{};
    if (call(driver, "cuDeviceGet", &handle, index) != CUDA_SUCCESS) continue;
    call(driver, "cuDeviceGetName", name.data(), static_cast<int>(name.size() - 1), handle);
    call(driver, "cuDeviceGetUuid", uuid.data(), handle);
    devices.push_back({index, wire::gpu::uuid_text(uuid).data(), name.data()});
  }
  return devices;
}

void say_device(const Device& device) {
  say({"device", std::to_string(device.index), device.uuid, device.name, device.chip});
}

#ifdef TIMELOOM_CUPTI_COUNTERS
bool start_counters(std::vector<Device>& devices) {
  CUptiResult result = start_profiler();
  for (Device& device : devices) {
    Chip chip;
    if (result == CUPTI_SUCCESS) result = chip_name_of(static_cast<size_t>(device.index), chip);
    if (result == CUPTI_SUCCESS && chip.name != nullptr) device.chip = chip.name;
  }
  if (result != CUPTI_SUCCESS) say_refusal(result);
  return result == CUPTI_SUCCESS;
}
#endif

}  // namespace timeloom::cuda
