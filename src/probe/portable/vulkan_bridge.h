// How the probe of Direct3D 12 reaches the Vulkan layer beneath vkd3d. The pointers are Vulkan's handles.
#pragma once

#include "probe/portable/labels.h"

namespace timeloom::portable {

struct VulkanBridge {
  // The command buffer that this thread has begun since it last asked, or null.
  void* (*take_begun)();
  void (*label_commands)(void* command_buffer, const Label& label);
  void (*label_queue)(void* queue, const Label& label);
  void (*name_commands)(void* command_buffer, const wire::Name* name);
  void (*name_queue)(void* queue, const char* name);
  uint64_t (*last_ticket)(void* queue);
};

// Null until the layer is loaded.
TIMELOOM_SHARED extern std::atomic<const VulkanBridge*> vulkan_bridge;

}  // namespace timeloom::portable
