#pragma once

#include "probe/vulkan/device.h"

namespace timeloom::vulkan {

VkResult submit(Traced& call, PFN_vkQueueSubmit next, VkQueue queue, uint32_t count,
                const VkSubmitInfo* batches, VkFence fence);
VkResult submit2(Traced& call, PFN_vkQueueSubmit2 next, VkQueue queue, uint32_t count,
                 const VkSubmitInfo2* batches, VkFence fence);

}  // namespace timeloom::vulkan
