#include <vulkan/vulkan.h>

#include "module.h"

namespace {

struct Device {
  VkDevice device = nullptr;
  VkEvent event = nullptr;
  VkQueue queue = nullptr;
  VkCommandBuffer commands = nullptr;

  Device() {
    const VkInstanceCreateInfo instance_info = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO};
    VkInstance instance = nullptr;
    VkPhysicalDevice physical = nullptr;
    uint32_t count = 1;
    require(vkCreateInstance(&instance_info, nullptr, &instance) == VK_SUCCESS);
    require(vkEnumeratePhysicalDevices(instance, &count, &physical) >= 0);
    const float priority = 1;
    const VkDeviceQueueCreateInfo wanted = {
        VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, 0, 1, &priority};
    const VkDeviceCreateInfo device_info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, nullptr, 0, 1, &wanted};
    require(vkCreateDevice(physical, &device_info, nullptr, &device) == VK_SUCCESS);
    vkGetDeviceQueue(device, 0, 0, &queue);
    const VkEventCreateInfo plain = {VK_STRUCTURE_TYPE_EVENT_CREATE_INFO};
    require(vkCreateEvent(device, &plain, nullptr, &event) == VK_SUCCESS);
    const VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO};
    VkCommandBufferAllocateInfo one = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                       .commandBufferCount = 1};
    require(vkCreateCommandPool(device, &pool, nullptr, &one.commandPool) == VK_SUCCESS);
    require(vkAllocateCommandBuffers(device, &one, &commands) == VK_SUCCESS);
    const VkCommandBufferBeginInfo begin = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    require(vkBeginCommandBuffer(commands, &begin) == VK_SUCCESS &&
            vkEndCommandBuffer(commands) == VK_SUCCESS);
  }
};

}  // namespace

void step() {
  static const Device device;
  // The tests count this call, since vkd3d submits too.
  require(vkGetEventStatus(device.device, device.event) == VK_EVENT_RESET);
  const VkSubmitInfo work = {
      .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &device.commands};
  require(vkQueueSubmit(device.queue, 1, &work, nullptr) == VK_SUCCESS &&
          vkQueueWaitIdle(device.queue) == VK_SUCCESS);
}
