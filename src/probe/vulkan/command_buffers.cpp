#include "probe/vulkan/command_buffers.h"

#include "probe/vulkan/objects.h"
#include "probe/vulkan/queues.h"

namespace timeloom::vulkan {

// The program lets one thread at a time use a pool and its command buffers.
struct Pool {
  uint32_t family;
  bool is_protected;
  List<CommandBuffer*> members;
};

constinit HandleMap<CommandBuffer*> command_buffers;

namespace {

constinit HandleMap<Pool*, 8> pools;
constinit HandleMap<bool, 6> multiview_passes;
__thread VkCommandBuffer begun __attribute__((tls_model("initial-exec")));

// The program says by this that the device is done with it.
void drop_recording(CommandBuffer& commands) {
  commands.labels.end_all();
  const Turn turn(commands.device.lock);
  settle_latest(commands);
  commands.recording.release();
}

void forget(CommandBuffer* commands) {
  if (commands == nullptr) return;
  drop_recording(*commands);
  command_buffers.erase(commands->handle);
  forget_name(portable::key_of(commands->handle));
  List<CommandBuffer*>& members = commands->pool.members;
  CommandBuffer* moved = members.take_last();
  if (moved != commands) members[moved->place_in_pool = commands->place_in_pool] = moved;
  portable::destroy(commands);
}

Pass continued_pass(const VkCommandBufferInheritanceInfo& info) {
  const auto* rendering = find_in_chain<VkCommandBufferInheritanceRenderingInfo>(
      info.pNext, VK_STRUCTURE_TYPE_COMMAND_BUFFER_INHERITANCE_RENDERING_INFO);
  return {multiview_passes.find(info.renderPass) || (rendering != nullptr && rendering->viewMask != 0)};
}

}  // namespace

std::string_view CommandBuffer::name() const {
  const wire::Name* given = name_of_object(portable::key_of(handle));
  return given != nullptr ? std::string_view(given->text(), given->size) : recording.implied_name();
}

void label_commands(void* handle, const portable::Label& label) {
  CommandBuffer* commands = command_buffers.find(handle);
  if (commands == nullptr || !commands->recording.is_open()) return;
  commands->labels.add(label);
  commands->recording.add_label(label);
}

void* take_begun() { return std::exchange(begun, nullptr); }

VkResult create_pool(Traced& /*call*/, PFN_vkCreateCommandPool next, VkDevice device,
                     const VkCommandPoolCreateInfo* info, const VkAllocationCallbacks* allocator,
                     VkCommandPool* made) {
  const VkResult result = next(device, info, allocator, made);
  Pool* pool = result == VK_SUCCESS ? portable::make<Pool>() : nullptr;
  if (pool == nullptr) return result;
  pool->family = info->queueFamilyIndex;
  pool->is_protected = (info->flags & VK_COMMAND_POOL_CREATE_PROTECTED_BIT) != 0;
  if (!pools.set(*made, pool)) portable::destroy(pool);
  return result;
}

void destroy_pool(Traced& /*call*/, PFN_vkDestroyCommandPool next, VkDevice device, VkCommandPool handle,
                  const VkAllocationCallbacks* allocator) {
  Pool* pool = pools.erase(handle);
  while (pool != nullptr && !pool->members.empty()) forget(pool->members[0]);
  portable::destroy(pool);
  next(device, handle, allocator);
}

VkResult allocate_commands(Traced& call, PFN_vkAllocateCommandBuffers next, VkDevice device,
                           const VkCommandBufferAllocateInfo* info, VkCommandBuffer* made) {
  const VkResult result = next(device, info, made);
  Pool* pool = pools.find(info->commandPool);
  for (uint32_t i = 0; result == VK_SUCCESS && i < info->commandBufferCount; ++i) {
    // A device may have been destroyed with its command buffers.
    command_buffers.erase(made[i]);
    void* memory = pool != nullptr ? std::malloc(sizeof(CommandBuffer)) : nullptr;
    if (memory == nullptr) continue;
    auto* commands = new (memory) CommandBuffer{call.device(), made[i], *pool, pool->members.size(),
                                                info->level == VK_COMMAND_BUFFER_LEVEL_PRIMARY};
    if (!pool->members.add(commands)) {
      portable::destroy(commands);
    } else if (!command_buffers.set(made[i], commands)) {
      forget(commands);
    }
  }
  return result;
}

void free_commands(Traced& /*call*/, PFN_vkFreeCommandBuffers next, VkDevice device, VkCommandPool pool,
                   uint32_t count, const VkCommandBuffer* handles) {
  for (VkCommandBuffer handle : std::span(handles, count)) forget(command_buffers.find(handle));
  next(device, pool, count, handles);
}

VkResult begin_commands(Traced& call, PFN_vkBeginCommandBuffer next, VkCommandBuffer handle,
                        const VkCommandBufferBeginInfo* info) {
  const VkResult result = next(handle, info);
  CommandBuffer* commands = command_buffers.find(handle);
  if (commands == nullptr) return result;
  drop_recording(*commands);
  const Device& device = call.device();
  const uint32_t family = commands->pool.family;
  Recording::Start start = {commands->pool.is_protected ? Reason::unsupported : device.why_untimed(family),
                            commands->is_primary,
                            (info->flags & VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT) != 0,
                            family < device.families.size() && device.families[family].queues_in_use > 1};
  if (!commands->is_primary && (info->flags & VK_COMMAND_BUFFER_USAGE_RENDER_PASS_CONTINUE_BIT) != 0) {
    start.continued = continued_pass(*info->pInheritanceInfo);
  }
  commands->recording.begin(start);
  begun = handle;
  return result;
}

VkResult end_commands(Traced& /*call*/, PFN_vkEndCommandBuffer next, VkCommandBuffer handle) {
  CommandBuffer* commands = command_buffers.find(handle);
  if (commands != nullptr && commands->recording.is_open()) {
    commands->labels.end_all();
    commands->recording.end();
  }
  return next(handle);
}

void execute_commands(Traced& /*call*/, PFN_vkCmdExecuteCommands next, VkCommandBuffer handle, uint32_t count,
                      const VkCommandBuffer* secondaries) {
  CommandBuffer* commands = command_buffers.find(handle);
  if (commands == nullptr) return next(handle, count, secondaries);
  // One by one, since results may have to be saved in between.
  for (const VkCommandBuffer& one : std::span(secondaries, count)) {
    const CommandBuffer* secondary = command_buffers.find(one);
    secondary != nullptr ? commands->recording.before_secondary(secondary->recording)
                         : commands->recording.act(Kind::action);
    next(handle, 1, &one);
    if (secondary != nullptr) commands->recording.after_secondary(secondary->recording, secondary->name());
  }
}

void bind_pipeline(Traced& call, PFN_vkCmdBindPipeline next, VkCommandBuffer handle,
                   VkPipelineBindPoint point, VkPipeline pipeline) {
  if (CommandBuffer* commands = command_buffers.find(handle)) commands->recording.bind_pipeline(call.object);
  next(handle, point, pipeline);
}

void note_render_pass(VkRenderPass pass, const VkRenderPassCreateInfo& info) {
  const auto* views = find_in_chain<VkRenderPassMultiviewCreateInfo>(
      info.pNext, VK_STRUCTURE_TYPE_RENDER_PASS_MULTIVIEW_CREATE_INFO);
  // Either all subpasses have views, or none has.
  if (views != nullptr && views->subpassCount > 0 && views->pViewMasks[0] != 0) {
    multiview_passes.set(pass, true);
  }
}

void note_render_pass(VkRenderPass pass, const VkRenderPassCreateInfo2& info) {
  if (info.subpassCount > 0 && info.pSubpasses[0].viewMask != 0) multiview_passes.set(pass, true);
}

void forget_render_pass(VkRenderPass pass) { multiview_passes.erase(pass); }

Pass pass_of(const VkRenderPassBeginInfo* info, VkSubpassContents contents) {
  return {multiview_passes.find(info->renderPass), contents != VK_SUBPASS_CONTENTS_INLINE};
}

Pass pass_of(const VkRenderingInfo* info) {
  return {info->viewMask != 0, (info->flags & VK_RENDERING_CONTENTS_SECONDARY_COMMAND_BUFFERS_BIT) != 0,
          (info->flags & VK_RENDERING_RESUMING_BIT) != 0, (info->flags & VK_RENDERING_SUSPENDING_BIT) != 0};
}

}  // namespace timeloom::vulkan
