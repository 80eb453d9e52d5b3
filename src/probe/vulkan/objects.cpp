#include "probe/vulkan/objects.h"

#include "probe/vulkan/queues.h"

namespace timeloom::vulkan {

constinit std::atomic<bool> has_names = false;
constinit HandleMap<const wire::Name*, 14> object_names;

namespace {

using portable::key_of;
using portable::Signals;

// Of fences and binary semaphores.
constinit HandleMap<uint64_t, 10> tickets;
constinit HandleMap<Signals*, 8> timelines;
// The size, with the kind of memory in its top byte.
constinit HandleMap<uint64_t, 10> allocations;
// A window's frames go on when its swapchain is made again.
constinit HandleMap<uint64_t, 4> surfaces;

constexpr int size_bits = 56;

void write_allocation(const Traced& call, VkDeviceMemory memory, uint64_t facts, bool is_release) {
  portable::write(record::Allocation{
      call.device().number, is_release, static_cast<uint16_t>(facts >> size_bits), call.start(),
      call.correlation(), key_of(memory), facts & ((uint64_t{1} << size_bits) - 1)});
}

VkResult after_wait(const Traced& call, VkResult result) {
  collect(call.device());
  return result;
}

}  // namespace

void name_object(uint64_t handle, const wire::Name* name) {
  if (name == nullptr || handle == 0) return forget_name(handle);
  object_names.set(handle, name);
  has_names = true;
}

void name_object(uint64_t handle, bool is_queue, const char* name) {
  const bool has_name = name != nullptr && *name != '\0' && probe::is_recording();
  const wire::Name* known = has_name ? probe::remember_name(name, strnlen(name, 4096)) : nullptr;
  if (has_name && known == nullptr) probe::count_loss(wire::Loss::object_not_named);
  name_object(handle, known);
  if (is_queue && has_name) name_queue(reinterpret_cast<void*>(handle), name);
}

void forget_name(uint64_t handle) {
  if (has_names.load(std::memory_order_relaxed)) object_names.erase(handle);
}

void forget_object(Device& device, uint64_t handle) {
  forget_name(handle);
  tickets.erase(handle);
  surfaces.erase(handle);
  if (timelines.find(handle) == nullptr) return;
  // Waits for it may not have been looked up yet.
  collect(device);
  const Turn turn(device.lock);
  portable::destroy(timelines.erase(handle));
}

void note_signal(VkSemaphore semaphore, uint64_t value, uint64_t ticket) {
  Signals* timeline = timelines.find(semaphore);
  timeline != nullptr ? timeline->add(value, ticket) : void(tickets.set(semaphore, ticket));
}

uint64_t take_ticket(VkSemaphore semaphore, uint64_t value) {
  return timelines.find(semaphore) != nullptr ? ticket_of(semaphore, value) : tickets.erase(semaphore);
}

uint64_t ticket_of(VkSemaphore timeline, uint64_t value) {
  const Signals* signals = timelines.find(timeline);
  return signals != nullptr ? signals->ticket_of(value) : 0;
}

void note_fence(VkFence fence, uint64_t ticket) {
  if (fence != VK_NULL_HANDLE) tickets.set(fence, ticket);
}

VkResult create_semaphore(Traced& /*call*/, PFN_vkCreateSemaphore next, VkDevice device,
                          const VkSemaphoreCreateInfo* info, const VkAllocationCallbacks* allocator,
                          VkSemaphore* made) {
  const VkResult result = next(device, info, allocator, made);
  const auto* type =
      find_in_chain<VkSemaphoreTypeCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO);
  if (result != VK_SUCCESS || type == nullptr || type->semaphoreType != VK_SEMAPHORE_TYPE_TIMELINE) {
    return result;
  }
  auto* signals = portable::make<Signals>();
  if (signals != nullptr) signals->forget_up_to(type->initialValue);
  if (!timelines.set(*made, signals)) portable::destroy(signals);
  return result;
}

VkResult signal_semaphore(Traced& call, PFN_vkSignalSemaphore next, VkDevice device,
                          const VkSemaphoreSignalInfo* info) {
  call.set_value(call.correlation());
  call.object = name_of_object(key_of(info->semaphore));
  {
    const Turn turn(call.device().lock);
    note_signal(info->semaphore, info->value, call.correlation());
  }
  return next(device, info);
}

VkResult wait_semaphores(Traced& call, PFN_vkWaitSemaphores next, VkDevice device,
                         const VkSemaphoreWaitInfo* info, uint64_t timeout) {
  const VkResult result = next(device, info, timeout);
  const bool is_for_any = (info->flags & VK_SEMAPHORE_WAIT_ANY_BIT) != 0 && info->semaphoreCount > 1;
  const auto get_value = TIMELOOM_NEXT(call.device(), vkGetSemaphoreCounterValue) != nullptr
                             ? TIMELOOM_NEXT(call.device(), vkGetSemaphoreCounterValue)
                             : TIMELOOM_NEXT(call.device(), vkGetSemaphoreCounterValueKHR);
  for (uint32_t i = 0; result == VK_SUCCESS && i < info->semaphoreCount; ++i) {
    uint64_t reached = UINT64_MAX;
    if (is_for_any) get_value(device, info->pSemaphores[i], &reached);
    if (reached < info->pValues[i]) continue;
    if (const wire::Name* name = name_of_object(key_of(info->pSemaphores[i]))) call.object = name;
    const Turn turn(call.device().lock);
    call.add_awaited(Api::vulkan, ticket_of(info->pSemaphores[i], info->pValues[i]));
  }
  return after_wait(call, result);
}

VkResult reset_fences(Traced& /*call*/, PFN_vkResetFences next, VkDevice device, uint32_t count,
                      const VkFence* fences) {
  for (VkFence fence : std::span(fences, count)) tickets.erase(fence);
  return next(device, count, fences);
}

VkResult wait_fences(Traced& call, PFN_vkWaitForFences next, VkDevice device, uint32_t count,
                     const VkFence* fences, VkBool32 for_all, uint64_t timeout) {
  const VkResult result = next(device, count, fences, for_all, timeout);
  for (VkFence fence : std::span(fences, result == VK_SUCCESS ? count : 0)) {
    if (for_all == VK_FALSE && count > 1 &&
        TIMELOOM_NEXT(call.device(), vkGetFenceStatus)(device, fence) != VK_SUCCESS) {
      continue;
    }
    if (const wire::Name* name = name_of_object(key_of(fence))) call.object = name;
    call.add_awaited(Api::vulkan, tickets.find(fence));
  }
  return after_wait(call, result);
}

VkResult get_fence_status(Traced& call, PFN_vkGetFenceStatus next, VkDevice device, VkFence fence) {
  const VkResult result = next(device, fence);
  return result == VK_SUCCESS ? after_wait(call, result) : result;
}

VkResult wait_queue(Traced& call, PFN_vkQueueWaitIdle next, VkQueue queue) {
  call.add_awaited(Api::vulkan, last_ticket(queue));
  return after_wait(call, next(queue));
}

VkResult wait_device(Traced& call, PFN_vkDeviceWaitIdle next, VkDevice device) {
  const VkResult result = next(device);
  {
    const Turn turn(call.device().lock);
    for (const Queue* queue : call.device().queues) call.add_awaited(Api::vulkan, queue->last_ticket);
  }
  collect(call.device(), result == VK_SUCCESS ? std::optional(Reason::unsupported) : std::nullopt);
  return result;
}

VkResult allocate_memory(Traced& call, PFN_vkAllocateMemory next, VkDevice device,
                         const VkMemoryAllocateInfo* info, const VkAllocationCallbacks* allocator,
                         VkDeviceMemory* made) {
  const VkResult result = next(device, info, allocator, made);
  if (result != VK_SUCCESS) return result;
  const VkMemoryPropertyFlags flags =
      call.device().memory.memoryTypes[info->memoryTypeIndex % VK_MAX_MEMORY_TYPES].propertyFlags;
  const uint64_t kind =
      (flags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT) != 0 ? record::on_device : record::pinned;
  const uint64_t facts = info->allocationSize | kind << size_bits;
  allocations.set(*made, facts);
  write_allocation(call, *made, facts, false);
  return result;
}

void free_memory(Traced& call, PFN_vkFreeMemory next, VkDevice device, VkDeviceMemory memory,
                 const VkAllocationCallbacks* allocator) {
  forget_name(key_of(memory));
  if (const uint64_t facts = allocations.erase(memory)) write_allocation(call, memory, facts, true);
  next(device, memory, allocator);
}

VkResult create_swapchain(Traced& /*call*/, PFN_vkCreateSwapchainKHR next, VkDevice device,
                          const VkSwapchainCreateInfoKHR* info, const VkAllocationCallbacks* allocator,
                          VkSwapchainKHR* made) {
  const VkResult result = next(device, info, allocator, made);
  if (result == VK_SUCCESS) surfaces.set(*made, key_of(info->surface));
  return result;
}

VkResult present(Traced& call, PFN_vkQueuePresentKHR next, VkQueue queue, const VkPresentInfoKHR* info) {
  for (VkSemaphore semaphore : std::span(info->pWaitSemaphores, info->waitSemaphoreCount)) {
    call.add_awaited(Api::vulkan, tickets.erase(semaphore));
  }
  const VkResult result = next(queue, info);
  for (VkSwapchainKHR swapchain : std::span(info->pSwapchains, result >= 0 ? info->swapchainCount : 0)) {
    const uint64_t surface = surfaces.find(swapchain);
    call.presented(Api::vulkan, surface != 0 ? surface : key_of(swapchain));
  }
  return after_wait(call, result);
}

}  // namespace timeloom::vulkan
