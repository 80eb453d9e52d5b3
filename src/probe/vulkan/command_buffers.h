// The life of command buffers, and the commands that matter to their Recording.
#pragma once

#include "probe/vulkan/recording.h"

namespace timeloom::vulkan {

struct Execution;
struct Pool;

struct CommandBuffer {
  Device& device;
  VkCommandBuffer handle;
  Pool& pool;
  size_t place_in_pool;
  bool is_primary;
  Recording recording{device, handle};
  portable::Labels labels;
  // The one that will leave its results in the recording's blocks. It needs the device's lock.
  Execution* latest = nullptr;

  std::string_view name() const;
};

extern HandleMap<CommandBuffer*> command_buffers;

inline void note_command(VkCommandBuffer handle, Kind kind) {
  if (CommandBuffer* commands = command_buffers.find(handle)) commands->recording.act(kind);
}

void label_commands(void* handle, const portable::Label& label);
void* take_begun();

VkResult create_pool(Traced& call, PFN_vkCreateCommandPool next, VkDevice device,
                     const VkCommandPoolCreateInfo* info, const VkAllocationCallbacks* allocator,
                     VkCommandPool* made);
void destroy_pool(Traced& call, PFN_vkDestroyCommandPool next, VkDevice device, VkCommandPool handle,
                  const VkAllocationCallbacks* allocator);
VkResult allocate_commands(Traced& call, PFN_vkAllocateCommandBuffers next, VkDevice device,
                           const VkCommandBufferAllocateInfo* info, VkCommandBuffer* made);
void free_commands(Traced& call, PFN_vkFreeCommandBuffers next, VkDevice device, VkCommandPool pool,
                   uint32_t count, const VkCommandBuffer* handles);
VkResult begin_commands(Traced& call, PFN_vkBeginCommandBuffer next, VkCommandBuffer handle,
                        const VkCommandBufferBeginInfo* info);
VkResult end_commands(Traced& call, PFN_vkEndCommandBuffer next, VkCommandBuffer handle);
void execute_commands(Traced& call, PFN_vkCmdExecuteCommands next, VkCommandBuffer handle, uint32_t count,
                      const VkCommandBuffer* secondaries);
void bind_pipeline(Traced& call, PFN_vkCmdBindPipeline next, VkCommandBuffer handle,
                   VkPipelineBindPoint point, VkPipeline pipeline);

void note_render_pass(VkRenderPass pass, const VkRenderPassCreateInfo& info);
void note_render_pass(VkRenderPass pass, const VkRenderPassCreateInfo2& info);
void forget_render_pass(VkRenderPass pass);
Pass pass_of(const VkRenderPassBeginInfo* info, VkSubpassContents contents);
Pass pass_of(const VkRenderingInfo* info);

inline VkSubpassContents contents_of(VkSubpassContents contents) { return contents; }
template <class... More>
VkSubpassContents contents_of(const VkSubpassBeginInfo* info, More... /*unused*/) {
  return info->contents;
}
inline Pass pass_of(const VkRenderPassBeginInfo* info, const VkSubpassBeginInfo* subpass) {
  return pass_of(info, subpass->contents);
}

// These serve each version of their command.
inline constexpr auto create_render_pass = [](Traced&, auto next, VkDevice device, const auto* info,
                                              const VkAllocationCallbacks* allocator, VkRenderPass* made) {
  const VkResult result = next(device, info, allocator, made);
  if (result == VK_SUCCESS) note_render_pass(*made, *info);
  return result;
};
inline constexpr auto destroy_render_pass = [](Traced&, auto next, VkDevice device, VkRenderPass pass,
                                               const VkAllocationCallbacks* allocator) {
  forget_render_pass(pass);
  next(device, pass, allocator);
};
inline constexpr auto begin_pass = [](Traced&, auto next, VkCommandBuffer handle, auto... more) {
  if (CommandBuffer* commands = command_buffers.find(handle)) {
    commands->recording.enter_pass(pass_of(more...));
  }
  next(handle, more...);
};
inline constexpr auto next_subpass = [](Traced&, auto next, VkCommandBuffer handle, auto... more) {
  if (CommandBuffer* commands = command_buffers.find(handle)) {
    commands->recording.enter_subpass(contents_of(more...) != VK_SUBPASS_CONTENTS_INLINE);
  }
  next(handle, more...);
};
inline constexpr auto end_pass = [](Traced&, auto next, VkCommandBuffer handle, auto... more) {
  next(handle, more...);
  if (CommandBuffer* commands = command_buffers.find(handle)) commands->recording.leave_pass();
};

}  // namespace timeloom::vulkan
