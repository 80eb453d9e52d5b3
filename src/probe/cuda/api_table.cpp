#include "probe/cuda/api_table.h"

#include <algorithm>

namespace timeloom::cuda {
namespace {

constinit std::array<std::array<Api, max_callback_id>, 2> apis{};

// Frameworks make these by the thousand, and none does any work.
constexpr std::array<std::string_view, 10> noise = {"cudaGetDevice",        "cudaGetLastError",
                                                    "cudaPeekAtLastError",  "__cudaPushCallConfiguration",
                                                    "cuCtxGetCurrent",      "cuCtxGetDevice",
                                                    "cuDeviceGetAttribute", "__cudaPopCallConfiguration",
                                                    "cuGetProcAddress",     "cuDevicePrimaryCtxGetState"};

uint16_t traits_of(std::string_view name, bool is_driver) {
  // Without its suffixes, such as _v2, _v3020 and _ptsz.
  std::string_view stem = name;
  stem.remove_suffix(name.size() - std::min(name.find('_', 2), name.size()));
  const auto has = [stem](std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(parts, [stem](std::string_view part) { return stem.find(part) != stem.npos; });
  };
  uint16_t traits = 0;
  const auto add = [&traits](bool condition, Api::Trait trait) { traits |= condition ? trait : 0; };
  // A launch blocks too, once the queue behind a stuck kernel is full.
  add(has({"Synchronize", "Memcpy", "Memset", "Launch", "Alloc", "Malloc", "Free", "HostRegister",
           "ModuleLoad", "LibraryLoad", "CtxCreate", "CtxRetain"}),
      Api::may_block);
  add(std::ranges::count(noise, stem) > 0 && !wants(wire::Settings::cuda_all_calls), Api::is_noise);
  add(stem == "cuProfilerStart", Api::starts_profiler);
  add(stem == "cuProfilerStop", Api::stops_profiler);
  add(has({"DeviceReset", "cuCtxDestroy", "PrimaryCtxReset"}), Api::destroys_context);
  add(has({"AllocManaged", "MallocManaged"}), Api::allocates_managed);
  add(stem == "cuLaunchKernel" || stem == "cuLaunchKernelEx" || stem == "cuLaunchCooperativeKernel",
      Api::launches_kernel);
  add(is_driver && has({"StreamBeginCapture"}), Api::begins_capture);
  add(is_driver && has({"StreamEndCapture"}), Api::ends_capture);
  return traits;
}

wire::StackOn kind_of(const char* name) {
  using enum wire::StackOn;
  const auto has = [name](const char* part) { return std::strstr(name, part) != nullptr; };
  if (has("Synchronize") || (has("Memcpy") && !has("Async") && !has("Node"))) return sync;
  if (has("Launch")) return kernel;
  return has("Mem") || has("Malloc") || has("Alloc") || has("Free") || has("HostRegister") ? memory : other;
}

CUpti_CallbackDomain domain_of(bool is_driver) {
  return is_driver ? CUPTI_CB_DOMAIN_DRIVER_API : CUPTI_CB_DOMAIN_RUNTIME_API;
}

}  // namespace

void read_api_names() {
  using enum wire::CallType;
  for (const bool is_driver : {false, true}) {
    const char* name = nullptr;
    for (uint32_t id = 1; id < max_callback_id; ++id) {
      if (cupti.GetCallbackName(domain_of(is_driver), id, &name) != CUPTI_SUCCESS || name == nullptr) {
        continue;
      }
      const bool waits = std::strstr(name, "Synchronize") != nullptr;
      Api& api = apis[is_driver ? 1 : 0][id];
      api.site.name = name;
      api.site.type = is_driver ? (waits ? cuda_driver_wait : cuda_driver_call)
                                : (waits ? cuda_runtime_wait : cuda_runtime_call);
      api.traits = traits_of(name, is_driver);
      api.kind = kind_of(name);
      if (probe::settings.threshold_of(api.kind) != wire::no_stack && !api.is(Api::is_noise)) {
        api.traits |= Api::may_block;
      }
    }
  }
}

Api* find_api(bool is_driver, CUpti_CallbackId id) {
  Api* api = id < max_callback_id ? &apis[is_driver ? 1 : 0][id] : nullptr;
  return api != nullptr && api->site.name != nullptr ? api : nullptr;
}

void silence_noisy_calls() {
  for (uint32_t id = 1; id < max_callback_id; ++id) {
    if (apis[0][id].is(Api::is_noise)) cupti.ActivityEnableRuntimeApi(id, 0);
    if (apis[1][id].is(Api::is_noise)) cupti.ActivityEnableDriverApi(id, 0);
  }
}

}  // namespace timeloom::cuda
