#pragma once

#include "probe/portable/labels.h"
#include "probe/vulkan/queries.h"

namespace timeloom::vulkan {

struct Queue;

struct Family {
  VkQueueFlags flags;
  uint32_t timestamp_bits;
  uint32_t queues_in_use;
};

struct Device : Dispatch {
  VkDevice handle = VK_NULL_HANDLE;
  PFN_vkGetDeviceProcAddr get_function = nullptr;
  PFN_vkSetDeviceLoaderData set_loader_data = nullptr;
  // Null if the driver has none.
  PFN_vkGetCalibratedTimestampsEXT get_time = nullptr;
  // Its name, if we enabled its extension and the program did not.
  const char* hidden_function = nullptr;
  bool is_group = false;
  // Khronos's validation layer is in the process.
  bool is_validated = false;
  uint32_t number = 0;
  VkPhysicalDeviceMemoryProperties memory{};
  List<Family> families;

  // For all below, and for what its queues and command buffers share with other threads. It is never held
  // across a call that may wait.
  portable::Lock lock = 0;
  List<Queue*> queues;
  Queries queries;
  portable::ClockReader clock;

  // Nothing if work on that family can be timed.
  std::optional<Reason> why_untimed(uint32_t family) const {
    if (!portable::wants_times(Api::vulkan) || family >= families.size() ||
        families[family].timestamp_bits == 0) {
      return Reason::no_timestamps;
    }
    // Others can neither reset queries nor copy their results.
    const bool can_copy = (families[family].flags & (VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT)) != 0;
    return can_copy && !is_group ? std::nullopt : std::optional(Reason::unsupported);
  }
};

inline Device& device_of(const void* handle) { return static_cast<Device&>(dispatch_of(handle)); }

// What a hook gets first. Then come the next layer's function and the arguments.
struct Traced : portable::Call {
  Dispatch* dispatch = nullptr;
  const wire::Name* object = nullptr;

  Device& device() const { return static_cast<Device&>(*dispatch); }
};

}  // namespace timeloom::vulkan
