// A Vulkan driver with what lavapipe lacks: several queues, each a thread, and a clock that drifts and wraps.
// It runs only timestamps, copies and waits, and a dispatch sleeps for a microsecond a group.
//
// Options: queues, bits (0 for no timestamps), period, drift, nonsense, uncalibrated, and lost (at that
// submission).
#include <vulkan/vk_icd.h>

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <thread>
#include <utility>
#include <vector>

#include "odd_clock.h"

namespace stand_in {
namespace {

using Guard = std::unique_lock<std::mutex>;
using Step = std::function<void(Guard&)>;

struct Dispatchable {
  uintptr_t loader_data = ICD_LOADER_MAGIC;
};
struct Commands : Dispatchable {
  std::vector<Step> steps;
};
struct Queue : Dispatchable {
  std::deque<Step> steps;
  std::thread thread;
};
struct Device : Dispatchable {
  std::deque<Queue> queues;
  bool is_calibrated = false;
};
struct Query {
  bool is_reset = false;
  std::optional<uint64_t> value;
};
// A buffer, its memory, a query pool, a fence or a semaphore.
struct Object {
  std::vector<char> bytes;
  char* memory = nullptr;
  std::vector<Query> queries;
  uint64_t value = 0;
  bool is_timeline = false;
};

// One lock for all. Neither is destroyed, since queues may still run at the exit.
std::mutex& mutex = *new std::mutex;
std::condition_variable& changed = *new std::condition_variable;
Dispatchable physical;
long submissions = 0;
bool is_lost = false;
bool is_ending = false;

template <class To = Object, class Handle>
To& as(Handle handle) {
  return *reinterpret_cast<To*>(handle);
}
template <class Made = Object, class Handle>
Made& create(Handle* handle) {
  auto* made = new Made;
  *handle = reinterpret_cast<Handle>(made);
  return *made;
}
template <class Item>
VkResult answer(uint32_t* count, Item* into, const std::vector<Item>& items) {
  if (into != nullptr) std::copy_n(items.begin(), std::min<size_t>(*count, items.size()), into);
  *count = static_cast<uint32_t>(into != nullptr ? std::min<size_t>(*count, items.size()) : items.size());
  return VK_SUCCESS;
}
template <class Struct>
const Struct* in_chain(const void* next, VkStructureType type) {
  const auto* link = static_cast<const VkBaseInStructure*>(next);
  while (link != nullptr && link->sType != type) link = link->pNext;
  return reinterpret_cast<const Struct*>(link);
}

VkResult wait_until(const std::function<bool()>& is_done, uint64_t timeout = UINT64_MAX) {
  Guard guard(mutex);
  const auto patience = std::chrono::nanoseconds(std::min<uint64_t>(timeout, 1'000'000'000'000));
  const bool is_over = changed.wait_for(guard, patience, [&] { return is_lost || is_done(); });
  return is_lost ? VK_ERROR_DEVICE_LOST : is_over ? VK_SUCCESS : VK_TIMEOUT;
}

void run_queue(Queue& queue) {
  Guard guard(mutex);
  while (!is_ending) {
    if (queue.steps.empty() || is_lost) {
      changed.wait(guard);
      continue;
    }
    queue.steps.front()(guard);
    queue.steps.pop_front();
    changed.notify_all();
  }
}

struct Point {
  VkSemaphore semaphore;
  uint64_t value;
};

void add_batch(Queue& queue, const std::vector<Point>& waits, const std::vector<VkCommandBuffer>& all,
               const std::vector<Point>& signals) {
  for (const Point& point : waits) {
    queue.steps.emplace_back([point](Guard& guard) {
      Object& semaphore = as(point.semaphore);
      changed.wait(guard,
                   [&] { return is_ending || semaphore.value >= (semaphore.is_timeline ? point.value : 1); });
      if (!semaphore.is_timeline) semaphore.value = 0;
    });
  }
  for (VkCommandBuffer commands : all) {
    std::ranges::copy(as<Commands>(commands).steps, std::back_inserter(queue.steps));
  }
  for (const Point& point : signals) {
    queue.steps.emplace_back(
        [point](Guard&) { as(point.semaphore).value = as(point.semaphore).is_timeline ? point.value : 1; });
  }
}

VkResult end_submission(Queue& queue, VkFence fence, uint32_t batches) {
  static const auto lost_at = static_cast<long>(option("lost"));
  if (fence != VK_NULL_HANDLE) queue.steps.emplace_back([fence](Guard&) { as(fence).value = 1; });
  is_lost |= batches > 0 && ++submissions == lost_at;
  changed.notify_all();
  return VK_SUCCESS;
}

VkResult submit(VkQueue queue, uint32_t count, const VkSubmitInfo* batches, VkFence fence) {
  const Guard guard(mutex);
  for (const VkSubmitInfo& batch : std::span(batches, count)) {
    add_batch(as<Queue>(queue), {}, {batch.pCommandBuffers, batch.pCommandBuffers + batch.commandBufferCount},
              {});
  }
  return end_submission(as<Queue>(queue), fence, count);
}

VkResult submit2(VkQueue queue, uint32_t count, const VkSubmitInfo2* batches, VkFence fence) {
  const auto points = [](const VkSemaphoreSubmitInfo* infos, uint32_t size) {
    std::vector<Point> all;
    for (const VkSemaphoreSubmitInfo& info : std::span(infos, size)) {
      all.push_back({info.semaphore, info.value});
    }
    return all;
  };
  const Guard guard(mutex);
  for (const VkSubmitInfo2& batch : std::span(batches, count)) {
    std::vector<VkCommandBuffer> all;
    for (const auto& entry : std::span(batch.pCommandBufferInfos, batch.commandBufferInfoCount)) {
      all.push_back(entry.commandBuffer);
    }
    add_batch(as<Queue>(queue), points(batch.pWaitSemaphoreInfos, batch.waitSemaphoreInfoCount), all,
              points(batch.pSignalSemaphoreInfos, batch.signalSemaphoreInfoCount));
  }
  return end_submission(as<Queue>(queue), fence, count);
}

VkResult create_device(VkPhysicalDevice /*unused*/, const VkDeviceCreateInfo* info, const void* /*unused*/,
                       VkDevice* handle) {
  auto& device = create<Device>(handle);
  device.is_calibrated =
      std::ranges::any_of(std::span(info->ppEnabledExtensionNames, info->enabledExtensionCount),
                          [](const char* name) { return std::strstr(name, "calibrated") != nullptr; });
  for (uint32_t i = 0; i < info->pQueueCreateInfos[0].queueCount; ++i) {
    Queue& queue = device.queues.emplace_back();
    queue.thread = std::thread(run_queue, std::ref(queue));
  }
  return VK_SUCCESS;
}

void destroy_device(VkDevice handle, const void* /*unused*/) {
  Guard guard(mutex);
  is_ending = true;
  changed.notify_all();
  guard.unlock();
  for (Queue& queue : as<Device>(handle).queues) queue.thread.join();
}

void get_properties(VkPhysicalDevice /*unused*/, VkPhysicalDeviceProperties* properties) {
  *properties = {VK_API_VERSION_1_3, 1, 0x10005, 1, VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU, "Stand-in"};
  properties->limits.timestampPeriod = static_cast<float>(option("period", 1));
}

void copy_results(VkCommandBuffer commands, VkQueryPool pool, uint32_t first, uint32_t count, VkBuffer to,
                  VkDeviceSize offset, VkDeviceSize stride, VkQueryResultFlags flags) {
  as<Commands>(commands).steps.emplace_back([=](Guard&) {
    for (uint32_t i = 0; i < count; ++i) {
      const std::optional<uint64_t>& value = as(pool).queries.at(first + i).value;
      expect(value || (flags & VK_QUERY_RESULT_WAIT_BIT) == 0,
             "a copy waits for a query that is never written");
      if (value) std::memcpy(as(to).memory + offset + i * stride, &*value, sizeof *value);
    }
  });
}

void write_timestamp(VkCommandBuffer commands, int /*unused*/, VkQueryPool pool, uint32_t place) {
  expect(option("bits", 64) != 0, "a timestamp on a queue that has none");
  as<Commands>(commands).steps.emplace_back([=](Guard&) {
    static const bool is_shared = option("shared") != 0;
    Query& query = as(pool).queries.at(place);
    expect(std::exchange(query.is_reset, false) || is_shared, "a query is written that was not reset");
    query.value = time_of_work(host_now());
  });
}

using Functions = std::map<std::string, PFN_vkVoidFunction, std::less<>>;

template <class Function>
void add(Functions& all, const char* name, Function function) {
  all[name] = reinterpret_cast<PFN_vkVoidFunction>(+function);
}

void add_set_up(Functions& all) {
  add(all, "vkEnumerateInstanceExtensionProperties",
      [](void*, uint32_t* count, VkExtensionProperties* into) { return answer(count, into, {}); });
  add(all, "vkEnumerateInstanceVersion",
      [](uint32_t* version) { return *version = VK_API_VERSION_1_3, VK_SUCCESS; });
  add(all, "vkCreateInstance",
      [](void*, void*, VkInstance* made) { return create<Dispatchable>(made), VK_SUCCESS; });
  add(all, "vkEnumeratePhysicalDevices",
      [](void*, uint32_t* count, Dispatchable** into) { return answer(count, into, {&physical}); });
  add(all, "vkGetPhysicalDeviceProperties", get_properties);
  add(all, "vkGetPhysicalDeviceProperties2",
      [](void*, VkPhysicalDeviceProperties2* into) { get_properties(nullptr, &into->properties); });
  add(all, "vkGetPhysicalDeviceQueueFamilyProperties",
      [](void*, uint32_t* count, VkQueueFamilyProperties* into) {
        answer(count, into,
               {{VK_QUEUE_COMPUTE_BIT, static_cast<uint32_t>(option("queues", 1)),
                 static_cast<uint32_t>(option("bits", 64))}});
      });
  add(all, "vkGetPhysicalDeviceMemoryProperties", [](void*, VkPhysicalDeviceMemoryProperties* into) {
    *into = {1,
             {{VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT, 0}},
             1,
             {{1 << 30, 0}}};
  });
  add(all, "vkEnumerateDeviceExtensionProperties",
      [](void*, void*, uint32_t* count, VkExtensionProperties* into) {
        return option("uncalibrated") != 0 ? answer(count, into, {})
                                           : answer(count, into, {{"VK_EXT_calibrated_timestamps", 1}});
      });
  add(all, "vkGetPhysicalDeviceCalibrateableTimeDomainsEXT",
      [](void*, uint32_t* count, VkTimeDomainEXT* into) {
        return answer(count, into, {VK_TIME_DOMAIN_DEVICE_EXT});
      });
  add(all, "vkCreateDevice", create_device);
  add(all, "vkDestroyDevice", destroy_device);
  add(all, "vkGetDeviceQueue",
      [](Device* device, uint32_t, uint32_t index, Queue** into) { *into = &device->queues.at(index); });
  add(all, "vkGetCalibratedTimestampsEXT", [](Device* device, uint32_t, void*, uint64_t* value) {
    expect(device->is_calibrated, "the clock is read without its extension");
    return *value = ticks_at(host_now()), VK_SUCCESS;
  });
  add(all, "vkSumOfTheFutureEXT", sum_of_the_future);
}

void add_objects(Functions& all) {
  for (const char* name : {"vkCreateCommandPool", "vkCreateFence", "vkCreateDescriptorSetLayout",
                           "vkCreateDescriptorPool", "vkCreatePipelineLayout", "vkCreateShaderModule"}) {
    add(all, name, [](void*, void*, void*, Object** made) { return create(made), VK_SUCCESS; });
  }
  add(all, "vkCreateComputePipelines",
      [](void*, void*, uint32_t, void*, void*, Object** made) { return create(made), VK_SUCCESS; });
  add(all, "vkCreateBuffer", [](void*, VkBufferCreateInfo* info, void*, Object** made) {
    return create(made).value = info->size, VK_SUCCESS;
  });
  add(all, "vkGetBufferMemoryRequirements",
      [](void*, Object* buffer, VkMemoryRequirements* into) { *into = {buffer->value, 8, 1}; });
  add(all, "vkAllocateMemory", [](void*, VkMemoryAllocateInfo* info, void*, Object** made) {
    return create(made).bytes.resize(info->allocationSize), VK_SUCCESS;
  });
  add(all, "vkBindBufferMemory", [](void*, Object* buffer, Object* memory) {
    return buffer->memory = memory->bytes.data(), VK_SUCCESS;
  });
  add(all, "vkMapMemory", [](void*, Object* memory, uint64_t, uint64_t, int, void** into) {
    return *into = memory->bytes.data(), VK_SUCCESS;
  });
  add(all, "vkCreateQueryPool", [](void*, VkQueryPoolCreateInfo* info, void*, Object** made) {
    return create(made).queries.resize(info->queryCount), VK_SUCCESS;
  });
  add(all, "vkGetQueryPoolResults",
      [] { return expect(false, "results are asked for, which may wait"), VK_NOT_READY; });
  add(all, "vkCreateSemaphore", [](void*, VkSemaphoreCreateInfo* info, void*, Object** made) {
    const auto* kind =
        in_chain<VkSemaphoreTypeCreateInfo>(info->pNext, VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO);
    return create(made).is_timeline = kind != nullptr && kind->semaphoreType == VK_SEMAPHORE_TYPE_TIMELINE,
           VK_SUCCESS;
  });
  add(all, "vkAllocateCommandBuffers",
      [](void*, void*, Commands** made) { return create<Commands>(made), VK_SUCCESS; });
  add(all, "vkFreeCommandBuffers", [](void*, void*, uint32_t count, Commands** freed) {
    for (const Commands* commands : std::span(freed, count)) delete commands;
  });
}

void add_commands(Functions& all) {
  add(all, "vkBeginCommandBuffer", [](Commands* commands) { return commands->steps.clear(), VK_SUCCESS; });
  add(all, "vkCmdWriteTimestamp", write_timestamp);
  add(all, "vkCmdCopyQueryPoolResults", copy_results);
  add(all, "vkCmdResetQueryPool", [](Commands* commands, Object* pool, uint32_t first, uint32_t count) {
    commands->steps.emplace_back(
        [=](Guard&) { std::ranges::fill(std::span(pool->queries).subspan(first, count), Query{true}); });
  });
  add(all, "vkCmdCopyBuffer",
      [](Commands* commands, Object* from, Object* to, uint32_t, const VkBufferCopy* given) {
        commands->steps.emplace_back([=, part = *given](Guard&) {
          std::memcpy(to->memory + part.dstOffset, from->memory + part.srcOffset, part.size);
        });
      });
  add(all, "vkCmdDispatch", [](Commands* commands, uint32_t groups) {
    commands->steps.emplace_back([groups](Guard& guard) {
      guard.unlock();
      std::this_thread::sleep_for(std::chrono::microseconds(groups));
      guard.lock();
    });
  });
  add(all, "vkCmdExecuteCommands", [](Commands* commands, uint32_t count, Commands** inner) {
    for (const Commands* each : std::span(inner, count)) {
      std::ranges::copy(each->steps, std::back_inserter(commands->steps));
    }
  });
}

void add_waits(Functions& all) {
  add(all, "vkQueueSubmit", submit);
  add(all, "vkQueueSubmit2", submit2);
  add(all, "vkWaitForFences", [](void*, uint32_t, Object** fences, uint32_t, uint64_t timeout) {
    return wait_until([=] { return fences[0]->value != 0; }, timeout);
  });
  add(all, "vkGetFenceStatus", [](void*, Object* fence) {
    const Guard guard(mutex);
    return is_lost ? VK_ERROR_DEVICE_LOST : fence->value != 0 ? VK_SUCCESS : VK_NOT_READY;
  });
  add(all, "vkResetFences",
      [](void*, uint32_t, Object** fences) { return fences[0]->value = 0, VK_SUCCESS; });
  add(all, "vkWaitSemaphores", [](void*, VkSemaphoreWaitInfo* info) {
    return wait_until([=] { return as(info->pSemaphores[0]).value >= info->pValues[0]; });
  });
  add(all, "vkSignalSemaphore", [](void*, VkSemaphoreSignalInfo* info) {
    const Guard guard(mutex);
    as(info->semaphore).value = info->value;
    return changed.notify_all(), VK_SUCCESS;
  });
  add(all, "vkDeviceWaitIdle", [](Device* device) {
    return wait_until([=] {
      return std::ranges::all_of(device->queues, [](const Queue& queue) { return queue.steps.empty(); });
    });
  });
}

PFN_vkVoidFunction find_function(void* /*unused*/, const char* name) {
  static const Functions& all = *[] {
    auto* made = new Functions;
    for (const auto add_some : {add_set_up, add_objects, add_commands, add_waits}) add_some(*made);
    add(*made, "vkGetDeviceProcAddr", find_function);
    add(*made, "(the others)", [] { return VK_SUCCESS; });
    return made;
  }();
  if (const auto found = all.find(name); found != all.end()) return found->second;
  const std::string_view text = name;
  const bool is_absent = text.starts_with("vk_") || text == "vkNoSuchFunction" ||
                         text.find("Group") != std::string_view::npos || text.ends_with("EXT") ||
                         (text.ends_with("KHR") && text != "vkQueuePresentKHR");
  return is_absent ? nullptr : all.at("(the others)");
}

}  // namespace
}  // namespace stand_in

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
extern "C" VkResult vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t* version) {
  *version = std::min(*version, 5U);
  return VK_SUCCESS;
}
extern "C" PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance instance, const char* name) {
  return stand_in::find_function(instance, name);
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
