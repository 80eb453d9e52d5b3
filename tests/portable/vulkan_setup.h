/* A device with a compute pipeline over one buffer, and short ways to use it. */
#pragma once

#include <vulkan/vulkan.h>

#include "mix.h"
#include "steps.h"

#define OK(call) CHECK((call) == VK_SUCCESS)
#define EXTENSION(name) ((PFN_##name)vkGetInstanceProcAddr(instance, #name))

enum { data_bytes = 1 << 18, most_queues = 3 };

static VkInstance instance;
static VkPhysicalDevice physical;
static VkDevice device;
/* Of the first family. */
static VkQueue queues[most_queues];
static uint32_t queue_count;
static VkCommandPool pool;
static VkBuffer buffer;
static VkDeviceMemory memory;
static VkDescriptorSetLayout set_layout;
static VkDescriptorPool set_pool;
static VkDescriptorSet set;
static VkPipelineLayout layout;
static VkPipeline pipeline;
static VkFence fence;
static void* data;

static void name(VkObjectType type, const void* handle, const char* text) {
  const VkDebugUtilsObjectNameInfoEXT info = {VK_STRUCTURE_TYPE_DEBUG_UTILS_OBJECT_NAME_INFO_EXT, NULL, type,
                                              (uintptr_t)handle, text};
  OK(EXTENSION(vkSetDebugUtilsObjectNameEXT)(device, &info));
}

static void create_device(void) {
  VkQueueFamilyProperties family;
  uint32_t count = 1;
  vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, &family);
  queue_count = family.queueCount < most_queues ? family.queueCount : most_queues;
  const float priorities[most_queues] = {1, 1, 1};
  const VkDeviceQueueCreateInfo wanted = {
      VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, NULL, 0, 0, queue_count, priorities};
  VkPhysicalDeviceVulkan13Features newest = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
                                             .synchronization2 = 1, .dynamicRendering = 1};
  VkPhysicalDeviceVulkan12Features newer = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, &newest,
                                            .timelineSemaphore = 1};
  const VkPhysicalDeviceVulkan11Features features = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
                                                     &newer, .multiview = 1};
  const VkDeviceCreateInfo info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &features, 0, 1, &wanted};
  OK(vkCreateDevice(physical, &info, NULL, &device));
  for (uint32_t i = 0; i < queue_count; ++i) vkGetDeviceQueue(device, 0, i, &queues[i]);
}

static void create_buffer(void) {
  const VkBufferCreateInfo info = {
      VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = data_bytes,
      .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  OK(vkCreateBuffer(device, &info, NULL, &buffer));
  VkMemoryRequirements needs;
  vkGetBufferMemoryRequirements(device, buffer, &needs);
  VkPhysicalDeviceMemoryProperties kinds;
  vkGetPhysicalDeviceMemoryProperties(physical, &kinds);
  VkMemoryAllocateInfo wanted = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size, 0};
  while ((needs.memoryTypeBits >> wanted.memoryTypeIndex & 1) == 0 ||
         (kinds.memoryTypes[wanted.memoryTypeIndex].propertyFlags & VK_MEMORY_PROPERTY_HOST_COHERENT_BIT) ==
             0) {
    CHECK(++wanted.memoryTypeIndex < kinds.memoryTypeCount);
  }
  OK(vkAllocateMemory(device, &wanted, NULL, &memory));
  OK(vkBindBufferMemory(device, buffer, memory, 0));
  OK(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, &data));
  memset(data, 0, data_bytes);
}

static void create_pipeline(void) {
  const VkDescriptorSetLayoutBinding binding = {0, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
                                                VK_SHADER_STAGE_COMPUTE_BIT, NULL};
  const VkDescriptorSetLayoutCreateInfo bindings = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, NULL,
                                                    0, 1, &binding};
  OK(vkCreateDescriptorSetLayout(device, &bindings, NULL, &set_layout));
  const VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1};
  const VkDescriptorPoolCreateInfo sizes = {
      VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, NULL, 0, 1, 1, &size};
  OK(vkCreateDescriptorPool(device, &sizes, NULL, &set_pool));
  const VkDescriptorSetAllocateInfo wanted = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, NULL, set_pool,
                                              1, &set_layout};
  OK(vkAllocateDescriptorSets(device, &wanted, &set));
  const VkDescriptorBufferInfo whole = {buffer, 0, VK_WHOLE_SIZE};
  const VkWriteDescriptorSet update = {
      VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, .dstSet = set, .descriptorCount = 1,
      .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, .pBufferInfo = &whole};
  vkUpdateDescriptorSets(device, 1, &update, 0, NULL);
  const VkPipelineLayoutCreateInfo sets = {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, NULL, 0, 1,
                                           &set_layout};
  OK(vkCreatePipelineLayout(device, &sets, NULL, &layout));
  const VkShaderModuleCreateInfo code = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, NULL, 0, sizeof mix,
                                         mix};
  VkShaderModule shader;
  OK(vkCreateShaderModule(device, &code, NULL, &shader));
  const VkComputePipelineCreateInfo info = {VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
                                            .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                                                      NULL, 0, VK_SHADER_STAGE_COMPUTE_BIT, shader, "main"},
                                            .layout = layout};
  OK(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline));
  vkDestroyShaderModule(device, shader, NULL);
}

static void set_up(void) {
  const VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                         .apiVersion = VK_API_VERSION_1_3};
  const char* extension = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
  const VkInstanceCreateInfo info = {
      VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, NULL, 0, &application, 0, NULL, 1, &extension};
  uint32_t count = 1;
  if (vkCreateInstance(&info, NULL, &instance) != VK_SUCCESS ||
      vkEnumeratePhysicalDevices(instance, &count, &physical) < 0 || count == 0) {
    say("no device\n");
    _exit(77);
  }
  create_device();
  create_buffer();
  create_pipeline();
  const VkCommandPoolCreateInfo resettable = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, NULL,
                                              VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, 0};
  OK(vkCreateCommandPool(device, &resettable, NULL, &pool));
  OK(vkCreateFence(device, &(VkFenceCreateInfo){VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, NULL, &fence));
}

static void tear_down(void) {
  vkDestroyFence(device, fence, NULL);
  vkDestroyCommandPool(device, pool, NULL);
  vkDestroyPipeline(device, pipeline, NULL);
  vkDestroyPipelineLayout(device, layout, NULL);
  vkDestroyDescriptorPool(device, set_pool, NULL);
  vkDestroyDescriptorSetLayout(device, set_layout, NULL);
  vkDestroyBuffer(device, buffer, NULL);
  vkFreeMemory(device, memory, NULL);
  vkDestroyDevice(device, NULL);
  vkDestroyInstance(instance, NULL);
}

static void print_result(void) { print_checksum(data, data_bytes); }

static VkCommandBuffer begin_with(VkCommandBufferLevel level, VkCommandBufferUsageFlags usage,
                                  const void* inherited, const char* text) {
  const VkCommandBufferAllocateInfo wanted = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, NULL, pool,
                                              level, 1};
  VkCommandBuffer commands;
  OK(vkAllocateCommandBuffers(device, &wanted, &commands));
  if (text != NULL) name(VK_OBJECT_TYPE_COMMAND_BUFFER, commands, text);
  const VkCommandBufferInheritanceInfo inheritance = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_INFO,
                                                      inherited};
  OK(vkBeginCommandBuffer(commands, &(VkCommandBufferBeginInfo){VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                                                NULL, usage, &inheritance}));
  return commands;
}

static VkCommandBuffer begin(VkCommandBufferUsageFlags usage, const char* text) {
  return begin_with(VK_COMMAND_BUFFER_LEVEL_PRIMARY, usage, NULL, text);
}

static void push(VkCommandBuffer commands, const char* text) {
  EXTENSION(vkCmdBeginDebugUtilsLabelEXT)(
      commands,
      &(VkDebugUtilsLabelEXT){VK_STRUCTURE_TYPE_DEBUG_UTILS_LABEL_EXT, NULL, text, {1, 0.5F, 0, 1}});
}

static void pop(VkCommandBuffer commands) { EXTENSION(vkCmdEndDebugUtilsLabelEXT)(commands); }

/* The stand-in takes a microsecond for each group. */
static void dispatch(VkCommandBuffer commands, uint32_t groups) {
  vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
  vkCmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, &set, 0, NULL);
  vkCmdDispatch(commands, groups, 1, 1);
  const VkMemoryBarrier barrier = {
      VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_SHADER_WRITE_BIT,
      VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_HOST_READ_BIT};
  vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                       VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier, 0,
                       NULL, 0, NULL);
}

/* With one dispatch. */
static VkCommandBuffer record(VkCommandBufferUsageFlags usage, const char* text) {
  VkCommandBuffer commands = begin(usage, text);
  dispatch(commands, 256);
  OK(vkEndCommandBuffer(commands));
  return commands;
}

static VkResult submit(VkQueue queue, uint32_t count, const VkCommandBuffer* all, VkFence done) {
  return vkQueueSubmit(
      queue, 1,
      &(VkSubmitInfo){VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = count, .pCommandBuffers = all},
      done);
}

static void wait_for_fence(void) {
  OK(vkWaitForFences(device, 1, &fence, VK_TRUE, UINT64_MAX));
  OK(vkResetFences(device, 1, &fence));
}

static VkSemaphore create_semaphore(VkSemaphoreType type) {
  const VkSemaphoreTypeCreateInfo kind = {VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, NULL, type, 0};
  VkSemaphore semaphore;
  OK(vkCreateSemaphore(device, &(VkSemaphoreCreateInfo){VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &kind, 0},
                       NULL, &semaphore));
  return semaphore;
}

struct point {
  VkSemaphore semaphore;
  uint64_t value;
};

/* Either semaphore may be null. */
static void submit_between(VkQueue queue, struct point after, VkCommandBuffer commands, struct point then) {
  const VkSemaphoreSubmitInfo points[] = {{VK_STRUCTURE_TYPE_SEMAPHORE_SUBMIT_INFO, NULL, after.semaphore,
                                           after.value, VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT, 0},
                                          {VK_STRUCTURE_TYPE_SEMAPHORE_SUBMIT_INFO, NULL, then.semaphore,
                                           then.value, VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT, 0}};
  const VkCommandBufferSubmitInfo entry = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO, NULL, commands, 0};
  const VkSubmitInfo2 batch = {
      VK_STRUCTURE_TYPE_SUBMIT_INFO_2, NULL,      0, after.semaphore != NULL, &points[0], 1, &entry,
      then.semaphore != NULL,          &points[1]};
  OK(vkQueueSubmit2(queue, 1, &batch, VK_NULL_HANDLE));
}

static void signal_from_host(struct point point) {
  OK(vkSignalSemaphore(device, &(VkSemaphoreSignalInfo){VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, NULL,
                                                        point.semaphore, point.value}));
}
