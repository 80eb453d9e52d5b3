// A wrapper for each function of the registry, and which of them have a hook.
#include <tuple>

#include "probe/portable/untyped.h"
#include "probe/vulkan/objects.h"
#include "probe/vulkan/queues.h"
#include "probe/vulkan/submissions.h"

namespace timeloom::vulkan {
namespace {

using portable::key_of;
using record::CallForm;
using record::Mark;

template <class Info>
portable::Label label_of(Mark::Kind kind, const Info* info) {
  const char* name = nullptr;
  if constexpr (std::is_same_v<Info, VkDebugUtilsLabelEXT>) {
    name = info->pLabelName;
  } else {
    name = info->pMarkerName;
  }
  uint32_t color = 0;
  for (const float part : std::span(info->color)) {
    color = color << 8 | static_cast<uint32_t>(part > 0 ? std::min(part, 1.0F) * 255 + 0.5F : 0);
  }
  return {Api::vulkan, kind, name != nullptr ? name : "", color != 0 ? 0xff000000 | color >> 8 : 0};
}
portable::Label label_of(Mark::Kind kind) { return {Api::vulkan, kind, ""}; }

template <Mark::Kind kind>
constexpr auto label = [](Traced&, auto next, auto handle, auto... info) {
  (std::is_same_v<decltype(handle), VkQueue> ? label_queue : label_commands)(handle, label_of(kind, info...));
  if (next != nullptr) next(handle, info...);
};
constexpr auto set_name = [](Traced&, auto next, VkDevice device, const auto* info) {
  if constexpr (std::is_same_v<decltype(info), const VkDebugUtilsObjectNameInfoEXT*>) {
    name_object(info->objectHandle, info->objectType == VK_OBJECT_TYPE_QUEUE, info->pObjectName);
  } else {
    name_object(info->object, info->objectType == VK_DEBUG_REPORT_OBJECT_TYPE_QUEUE_EXT, info->pObjectName);
  }
  return next != nullptr ? next(device, info) : VK_SUCCESS;
};
constexpr auto get_queue = [](Traced& call, auto next, VkDevice device, uint32_t family, uint32_t index,
                              VkQueue* queue) {
  next(device, family, index, queue);
  note_queue(call.device(), *queue, family, index);
};
constexpr auto get_queue2 = [](Traced& call, auto next, VkDevice device, const auto* info, VkQueue* queue) {
  next(device, info, queue);
  note_queue(call.device(), *queue, info->queueFamilyIndex, info->queueIndex);
};
constexpr auto create_pipelines = [](Traced& call, auto next, VkDevice device, VkPipelineCache cache,
                                     uint32_t count, auto... more) {
  call.set_value(count);
  return next(device, cache, count, more...);
};

constexpr auto destroy_surface = [](Traced&, auto next, VkInstance instance, VkSurfaceKHR surface,
                                    const VkAllocationCallbacks* allocator) {
  portable::write(record::Gone{.surface = key_of(surface)});
  next(instance, surface, allocator);
};

template <Function function>
constexpr auto hook = nullptr;

#define TIMELOOM_HOOKED(name, with) \
  template <>                       \
  constexpr auto hook<Function::name> = with
#define TIMELOOM_ALSO_KHR(name, with) \
  TIMELOOM_HOOKED(name, with);        \
  TIMELOOM_HOOKED(name##KHR, with)

TIMELOOM_HOOKED(vkGetDeviceQueue, get_queue);
TIMELOOM_HOOKED(vkGetDeviceQueue2, get_queue2);
TIMELOOM_HOOKED(vkQueueSubmit, submit);
TIMELOOM_ALSO_KHR(vkQueueSubmit2, submit2);
TIMELOOM_HOOKED(vkQueueWaitIdle, wait_queue);
TIMELOOM_HOOKED(vkDeviceWaitIdle, wait_device);
TIMELOOM_HOOKED(vkWaitForFences, wait_fences);
TIMELOOM_HOOKED(vkGetFenceStatus, get_fence_status);
TIMELOOM_HOOKED(vkResetFences, reset_fences);
TIMELOOM_HOOKED(vkCreateSemaphore, create_semaphore);
TIMELOOM_ALSO_KHR(vkSignalSemaphore, signal_semaphore);
TIMELOOM_ALSO_KHR(vkWaitSemaphores, wait_semaphores);
TIMELOOM_HOOKED(vkAllocateMemory, allocate_memory);
TIMELOOM_HOOKED(vkFreeMemory, free_memory);
TIMELOOM_HOOKED(vkCreateSwapchainKHR, create_swapchain);
TIMELOOM_HOOKED(vkQueuePresentKHR, present);
TIMELOOM_HOOKED(vkDestroySurfaceKHR, destroy_surface);
TIMELOOM_HOOKED(vkCreateGraphicsPipelines, create_pipelines);
TIMELOOM_HOOKED(vkCreateComputePipelines, create_pipelines);
TIMELOOM_HOOKED(vkCreateCommandPool, create_pool);
TIMELOOM_HOOKED(vkDestroyCommandPool, destroy_pool);
TIMELOOM_HOOKED(vkAllocateCommandBuffers, allocate_commands);
TIMELOOM_HOOKED(vkFreeCommandBuffers, free_commands);
TIMELOOM_HOOKED(vkBeginCommandBuffer, begin_commands);
TIMELOOM_HOOKED(vkEndCommandBuffer, end_commands);
TIMELOOM_HOOKED(vkCmdExecuteCommands, execute_commands);
TIMELOOM_HOOKED(vkCmdBindPipeline, bind_pipeline);
TIMELOOM_HOOKED(vkCreateRenderPass, create_render_pass);
TIMELOOM_ALSO_KHR(vkCreateRenderPass2, create_render_pass);
TIMELOOM_HOOKED(vkDestroyRenderPass, destroy_render_pass);
TIMELOOM_HOOKED(vkCmdBeginRenderPass, begin_pass);
TIMELOOM_ALSO_KHR(vkCmdBeginRenderPass2, begin_pass);
TIMELOOM_ALSO_KHR(vkCmdBeginRendering, begin_pass);
TIMELOOM_HOOKED(vkCmdNextSubpass, next_subpass);
TIMELOOM_ALSO_KHR(vkCmdNextSubpass2, next_subpass);
TIMELOOM_HOOKED(vkCmdEndRenderPass, end_pass);
TIMELOOM_ALSO_KHR(vkCmdEndRenderPass2, end_pass);
TIMELOOM_ALSO_KHR(vkCmdEndRendering, end_pass);
TIMELOOM_HOOKED(vkCmdBeginDebugUtilsLabelEXT, label<Mark::begin>);
TIMELOOM_HOOKED(vkCmdEndDebugUtilsLabelEXT, label<Mark::end>);
TIMELOOM_HOOKED(vkCmdInsertDebugUtilsLabelEXT, label<Mark::instant>);
TIMELOOM_HOOKED(vkQueueBeginDebugUtilsLabelEXT, label<Mark::begin>);
TIMELOOM_HOOKED(vkQueueEndDebugUtilsLabelEXT, label<Mark::end>);
TIMELOOM_HOOKED(vkQueueInsertDebugUtilsLabelEXT, label<Mark::instant>);
TIMELOOM_HOOKED(vkCmdDebugMarkerBeginEXT, label<Mark::begin>);
TIMELOOM_HOOKED(vkCmdDebugMarkerEndEXT, label<Mark::end>);
TIMELOOM_HOOKED(vkCmdDebugMarkerInsertEXT, label<Mark::instant>);
TIMELOOM_HOOKED(vkSetDebugUtilsObjectNameEXT, set_name);
TIMELOOM_HOOKED(vkDebugMarkerSetObjectNameEXT, set_name);

constexpr wire::CallType type_of(Kind kind) {
  return record::call_type(Api::vulkan, kind == Kind::wait     ? CallForm::wait
                                        : kind == Kind::signal ? CallForm::signal
                                        : kind == Kind::build  ? CallForm::build
                                                               : CallForm::plain);
}

constinit std::array<probe::CallSite, function_count> sites = {{
#define TIMELOOM_CALL(name, kind, object, is_of_instance) {#name, type_of(Kind::kind)},
#include "vulkan_calls.inc"
}};

// These two are not inlined, so that hundreds of wrappers stay small.
__attribute__((noinline)) PFN_vkVoidFunction enter(Traced& call, Function function, Kind kind, void* first,
                                                   uint64_t object) {
  call.dispatch = &dispatch_of(first);
  call.object = name_of_object(object);
  const bool is_linked = kind == Kind::launch || kind == Kind::wait || kind == Kind::signal;
  call.begin(sites[static_cast<size_t>(function)], is_linked ? portable::new_id() : 0);
  if (kind >= Kind::draw) {
    note_command(static_cast<VkCommandBuffer>(first), kind);
  } else if (kind == Kind::build) {
    call.set_value(1);
  } else if (kind == Kind::destroy) {
    call.dispatch->is_device ? forget_object(call.device(), object) : forget_name(object);
  }
  return call.dispatch->next[static_cast<size_t>(function)];
}

__attribute__((noinline)) void leave(Traced& call, Kind kind, VkResult result) {
  if (result == VK_ERROR_DEVICE_LOST && call.dispatch->is_device) [[unlikely]] {
    collect(call.device(), Reason::failed);
  }
  kind == Kind::wait ? call.end_wait(result, call.object) : call.end(result, call.object);
}

template <Function function, Kind kind, size_t object, class Result, class First, class... Rest>
Result VKAPI_CALL wrapper(First first, Rest... rest) {
  Traced call;
  const auto next = reinterpret_cast<Result(VKAPI_PTR*)(First, Rest...)>(
      enter(call, function, kind, first, key_of(std::get<object>(std::tie(first, rest...)))));
  const auto forward = [&] {
    if constexpr (std::is_null_pointer_v<std::remove_const_t<decltype(hook<function>)>>) {
      return next(first, rest...);
    } else {
      return hook<function>(call, next, first, rest...);
    }
  };
  if constexpr (std::is_void_v<Result>) {
    forward();
    leave(call, kind, VK_SUCCESS);
  } else {
    const Result result = forward();
    if constexpr (std::is_same_v<Result, VkResult>) {
      leave(call, kind, result);
    } else {
      leave(call, kind, VK_SUCCESS);
    }
    return result;
  }
}

template <Function function, Kind kind, size_t object, class Result, class... Arguments>
PFN_vkVoidFunction wrapper_like(Result(VKAPI_PTR* /*unused*/)(Arguments...)) {
  return reinterpret_cast<PFN_vkVoidFunction>(wrapper<function, kind, object, Result, Arguments...>);
}

PFN_vkVoidFunction wrapper_of(Function function) {
  switch (function) {
#define TIMELOOM_CALL(name, kind, object, is_of_instance) \
  case Function::name:                                    \
    return wrapper_like<Function::name, Kind::kind, object>(PFN_##name{});
#include "vulkan_calls.inc"
    default:
      return nullptr;
  }
}

constinit portable::UntypedCalls unknown_calls;

}  // namespace

std::optional<Function> find_function(const char* name) {
  const auto* found =
      std::ranges::lower_bound(sites, std::string_view(name), {},
                               [](const probe::CallSite& site) { return std::string_view(site.name); });
  if (found == sites.end() || std::strcmp(found->name, name) != 0) return std::nullopt;
  return static_cast<Function>(found - sites.begin());
}

const char* name_of(Function function) { return sites[static_cast<size_t>(function)].name; }

PFN_vkVoidFunction wrap(const char* name, PFN_vkVoidFunction function) {
  if (function == nullptr) return nullptr;
  if (const std::optional<Function> known = find_function(name)) return wrapper_of(*known);
  const std::string_view text = name;
  // The loader's own are no calls of the program's.
  if (text.starts_with("vk_") || text.starts_with("vkEnumerateInstance")) return function;
  const bool acts = text.starts_with("vkCmd") && !text.starts_with("vkCmdSet") &&
                    !text.starts_with("vkCmdBind") && !text.starts_with("vkCmdPush");
  return reinterpret_cast<PFN_vkVoidFunction>(
      unknown_calls.wrap(name, reinterpret_cast<void*>(function), type_of(Kind::plain), acts ? 1 : 0));
}

extern "C" void* timeloom_before_call_(uint32_t index, probe::ThunkFrame& frame) {
  portable::Untyped& called = unknown_calls[index];
  frame.make_notes<portable::Call>().begin(called.site, 0);
  if (called.kind != 0) note_command(reinterpret_cast<VkCommandBuffer>(frame.arguments[0]), Kind::action);
  return called.function;
}

extern "C" void timeloom_after_call_(probe::ThunkFrame& frame) { frame.notes<portable::Call>().end(0); }

}  // namespace timeloom::vulkan
