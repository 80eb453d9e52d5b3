// The Vulkan layer. Each function has a wrapper (wrappers.cpp), and some also a hook.
//
// Timestamps are written inside the program's own command buffers (recording.h), which end by copying them to
// memory that we read (queries.h). So a result costs no call of the driver, and none that could wait.
#pragma once

#include <vulkan/vk_layer.h>

#include "probe/portable/output.h"

namespace timeloom::vulkan {

using portable::Api;
using portable::HandleMap;
using portable::List;
using portable::Reason;
using portable::Turn;
namespace record = wire::portable;

enum class Function : uint16_t {
#define TIMELOOM_CALL(name, kind, object, is_of_instance) name,
#include "vulkan_calls.inc"
  count
};
inline constexpr size_t function_count = static_cast<size_t>(Function::count);

enum class Kind : uint8_t {
  plain,
  // These get a correlation.
  launch,
  wait,
  signal,
  build,
  destroy,
  // Commands that give the device something to do.
  draw,
  dispatch,
  transfer,
  action,
};

// The next layer's functions for an instance or a device.
struct Dispatch {
  std::array<PFN_vkVoidFunction, function_count> next{};
  bool is_device = false;
};

#define TIMELOOM_NEXT(dispatch, name) \
  reinterpret_cast<PFN_##name>((dispatch).next[static_cast<size_t>(Function::name)])

extern HandleMap<Dispatch*, 6> dispatches;

// The loader gives an instance and its physical devices one first word, and a device and its children
// another.
inline void* dispatch_key(const void* handle) { return *static_cast<void* const*>(handle); }
inline Dispatch& dispatch_of(const void* handle) { return *dispatches.find(dispatch_key(handle)); }

template <class Struct>
const Struct* find_in_chain(const void* next, VkStructureType type) {
  const auto* link = static_cast<const VkBaseInStructure*>(next);
  while (link != nullptr && link->sType != type) link = link->pNext;
  return reinterpret_cast<const Struct*>(link);
}

// Nothing if this build does not know it.
std::optional<Function> find_function(const char* name);
const char* name_of(Function function);
// What the program gets in place of the next layer's `function`.
PFN_vkVoidFunction wrap(const char* name, PFN_vkVoidFunction function);

}  // namespace timeloom::vulkan
