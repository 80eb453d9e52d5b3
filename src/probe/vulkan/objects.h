// What we keep of the program's other objects: names, what signals them, and sizes. And the hooks for those.
#pragma once

#include "probe/vulkan/device.h"

namespace timeloom::vulkan {

extern std::atomic<bool> has_names;
extern HandleMap<const wire::Name*, 14> object_names;

inline const wire::Name* name_of_object(uint64_t handle) {
  return has_names.load(std::memory_order_relaxed) ? object_names.find(handle) : nullptr;
}
void name_object(uint64_t handle, const wire::Name* name);
void name_object(uint64_t handle, bool is_queue, const char* name);
void forget_name(uint64_t handle);
// Its name, and all else.
void forget_object(Device& device, uint64_t handle);

// These four need the device's lock. A wait takes a binary semaphore's signal.
void note_signal(VkSemaphore semaphore, uint64_t value, uint64_t ticket);
uint64_t take_ticket(VkSemaphore semaphore, uint64_t value);
uint64_t ticket_of(VkSemaphore timeline, uint64_t value);
void note_fence(VkFence fence, uint64_t ticket);

VkResult create_semaphore(Traced& call, PFN_vkCreateSemaphore next, VkDevice device,
                          const VkSemaphoreCreateInfo* info, const VkAllocationCallbacks* allocator,
                          VkSemaphore* made);
VkResult signal_semaphore(Traced& call, PFN_vkSignalSemaphore next, VkDevice device,
                          const VkSemaphoreSignalInfo* info);
VkResult wait_semaphores(Traced& call, PFN_vkWaitSemaphores next, VkDevice device,
                         const VkSemaphoreWaitInfo* info, uint64_t timeout);
VkResult reset_fences(Traced& call, PFN_vkResetFences next, VkDevice device, uint32_t count,
                      const VkFence* fences);
VkResult wait_fences(Traced& call, PFN_vkWaitForFences next, VkDevice device, uint32_t count,
                     const VkFence* fences, VkBool32 for_all, uint64_t timeout);
VkResult get_fence_status(Traced& call, PFN_vkGetFenceStatus next, VkDevice device, VkFence fence);
VkResult wait_queue(Traced& call, PFN_vkQueueWaitIdle next, VkQueue queue);
VkResult wait_device(Traced& call, PFN_vkDeviceWaitIdle next, VkDevice device);

VkResult allocate_memory(Traced& call, PFN_vkAllocateMemory next, VkDevice device,
                         const VkMemoryAllocateInfo* info, const VkAllocationCallbacks* allocator,
                         VkDeviceMemory* made);
void free_memory(Traced& call, PFN_vkFreeMemory next, VkDevice device, VkDeviceMemory memory,
                 const VkAllocationCallbacks* allocator);

VkResult create_swapchain(Traced& call, PFN_vkCreateSwapchainKHR next, VkDevice device,
                          const VkSwapchainCreateInfoKHR* info, const VkAllocationCallbacks* allocator,
                          VkSwapchainKHR* made);
VkResult present(Traced& call, PFN_vkQueuePresentKHR next, VkQueue queue, const VkPresentInfoKHR* info);

}  // namespace timeloom::vulkan
