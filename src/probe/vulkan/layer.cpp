// The loader's way in, and the life of instances and devices.
#include <cstdio>

#include "probe/portable/vulkan_bridge.h"
#include "probe/vulkan/objects.h"
#include "probe/vulkan/queues.h"

namespace timeloom::vulkan {

constinit HandleMap<Dispatch*, 6> dispatches;

namespace {

struct Instance : Dispatch {
  VkInstance handle = VK_NULL_HANDLE;
  PFN_vkGetInstanceProcAddr get_function = nullptr;
  uint32_t version = 0;
  PFN_vkDestroyInstance destroy = nullptr;
  // For each of `calibrations`.
  std::array<PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsEXT, 2> get_domains{};
};

struct Calibration {
  const char* extension;
  const char* get_domains;
  const char* get_time;
};
constexpr std::array<Calibration, 2> calibrations = {
    {{"VK_EXT_calibrated_timestamps", "vkGetPhysicalDeviceCalibrateableTimeDomainsEXT",
      "vkGetCalibratedTimestampsEXT"},
     {"VK_KHR_calibrated_timestamps", "vkGetPhysicalDeviceCalibrateableTimeDomainsKHR",
      "vkGetCalibratedTimestampsKHR"}}};

constexpr wire::CallType plain = record::call_type(Api::vulkan, record::CallForm::plain);

// For the exit. The list lasts as long as the process.
portable::Lock devices_lock = 0;
List<Device*>* devices = nullptr;
uint32_t pid_of_devices = 0;

void collect_at_exit() {
  if (probe::raw::pid() != pid_of_devices || portable::is_in_call()) return;
  const Turn turn(devices_lock);
  for (Device* device : *devices) collect(*device);
}

void list_device(Device* device, bool is_there) {
  const Turn turn(devices_lock);
  if (devices == nullptr) devices = portable::make<List<Device*>>();
  if (devices == nullptr) return;
  if (std::exchange(pid_of_devices, probe::raw::pid()) != pid_of_devices) {
    devices->clear();
    // Handlers run in the reverse order, so this comes before the driver's.
    std::atexit(collect_at_exit);
  }
  if (is_there) return void(devices->add(device));
  if (Device** found = std::ranges::find(*devices, device); found != devices->end()) {
    *found = devices->take_last();
  }
}

template <class Link>
Link* find_link(const void* next, VkStructureType type, VkLayerFunction function) {
  const Link* link = find_in_chain<Link>(next, type);
  while (link != nullptr && link->function != function) link = find_in_chain<Link>(link->pNext, type);
  return const_cast<Link*>(link);
}

template <class Item, class Enumerate>
void enumerate_into(List<Item>& items, const Enumerate& enumerate) {
  uint32_t count = 0;
  enumerate(&count, static_cast<Item*>(nullptr));
  while (items.size() < count && items.add({})) {
  }
  count = static_cast<uint32_t>(items.size());
  if (count > 0) enumerate(&count, items.begin());
}

constexpr std::array<bool, function_count> is_of_instance = {
#define TIMELOOM_CALL(name, kind, object, is_of_instance) is_of_instance,
#include "vulkan_calls.inc"
};

// The loader gets the functions for debug labels from the instance, although they are a device's.
bool is_for_labels(const char* name) { return std::strstr(name, "DebugUtils") != nullptr; }

// Later, the loader would answer with the top of the chain. Each other function of a device that is asked for
// here would take one of its few places for functions that it does not know.
void load_functions(Instance& instance) {
  for (size_t i = 0; i < function_count; ++i) {
    const char* name = name_of(static_cast<Function>(i));
    if (is_of_instance[i] || is_for_labels(name)) {
      instance.next[i] = instance.get_function(instance.handle, name);
    }
  }
  for (size_t i = 0; i < calibrations.size(); ++i) {
    instance.get_domains[i] = reinterpret_cast<PFN_vkGetPhysicalDeviceCalibrateableTimeDomainsEXT>(
        instance.get_function(instance.handle, calibrations[i].get_domains));
  }
}

// False if it was there already. `storage` must outlive `info`.
template <class Info>
bool add_extension(Info& info, List<const char*>& storage, const char* extension) {
  const std::span asked(info.ppEnabledExtensionNames, info.enabledExtensionCount);
  const auto is_it = [extension](const char* name) { return std::strcmp(name, extension) == 0; };
  if (std::ranges::any_of(asked, is_it) || !storage.append(asked) || !storage.add(extension)) return false;
  info.ppEnabledExtensionNames = storage.begin();
  ++info.enabledExtensionCount;
  return true;
}

VkResult VKAPI_CALL create_instance(const VkInstanceCreateInfo* info, const VkAllocationCallbacks* allocator,
                                    VkInstance* made) {
  static constinit probe::CallSite site = {"vkCreateInstance", plain};
  auto* link = find_link<VkLayerInstanceCreateInfo>(
      info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO, VK_LAYER_LINK_INFO);
  auto* instance = link != nullptr ? portable::make<Instance>() : nullptr;
  if (instance == nullptr) return VK_ERROR_OUT_OF_HOST_MEMORY;
  const auto get = instance->get_function = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
  link->u.pLayerInfo = link->u.pLayerInfo->pNext;
  portable::Call call;
  call.begin(site, 0);
  // Calibrated timestamps build on this extension. The loader stands in for a driver that lacks it.
  constexpr const char* properties2 = VK_KHR_GET_PHYSICAL_DEVICE_PROPERTIES_2_EXTENSION_NAME;
  instance->version = info->pApplicationInfo != nullptr ? info->pApplicationInfo->apiVersion : 0;
  VkInstanceCreateInfo changed = *info;
  List<const char*> extensions;
  if (instance->version < VK_API_VERSION_1_1) add_extension(changed, extensions, properties2);
  VkResult result =
      reinterpret_cast<PFN_vkCreateInstance>(get(VK_NULL_HANDLE, site.name))(&changed, allocator, made);
  call.end(result);
  if (result == VK_SUCCESS) {
    instance->handle = *made;
    instance->destroy = reinterpret_cast<PFN_vkDestroyInstance>(get(*made, "vkDestroyInstance"));
    load_functions(*instance);
    if (dispatches.set(dispatch_key(*made), instance)) return result;
    instance->destroy(*made, allocator);
    result = VK_ERROR_OUT_OF_HOST_MEMORY;
  }
  portable::destroy(instance);
  return result;
}

void VKAPI_CALL destroy_instance(VkInstance handle, const VkAllocationCallbacks* allocator) {
  static constinit probe::CallSite site = {"vkDestroyInstance", plain};
  if (handle == VK_NULL_HANDLE) return;
  auto* instance = static_cast<Instance*>(dispatches.erase(dispatch_key(handle)));
  portable::Call call;
  call.begin(site, 0);
  instance->destroy(handle, allocator);
  call.end(0);
  portable::destroy(instance);
}

const Calibration* find_calibration(const Instance& instance, VkPhysicalDevice physical) {
  List<VkExtensionProperties> extensions;
  enumerate_into(extensions, [&](uint32_t* count, VkExtensionProperties* into) {
    TIMELOOM_NEXT(instance, vkEnumerateDeviceExtensionProperties)(physical, nullptr, count, into);
  });
  for (const Calibration& calibration : calibrations) {
    const auto is_it = [&](const auto& each) {
      return std::strcmp(each.extensionName, calibration.extension) == 0;
    };
    if (std::ranges::none_of(extensions, is_it)) continue;
    const auto get_domains = instance.get_domains[static_cast<size_t>(&calibration - calibrations.data())];
    if (get_domains == nullptr) continue;
    List<VkTimeDomainEXT> domains;
    enumerate_into(domains,
                   [&](uint32_t* count, VkTimeDomainEXT* into) { get_domains(physical, count, into); });
    if (std::ranges::count(domains, VK_TIME_DOMAIN_DEVICE_EXT) > 0) return &calibration;
  }
  return nullptr;
}

void describe(Device& device, const Instance& instance, VkPhysicalDevice physical,
              const VkDeviceCreateInfo& info) {
  List<VkQueueFamilyProperties> families;
  enumerate_into(families, [&](uint32_t* count, VkQueueFamilyProperties* into) {
    TIMELOOM_NEXT(instance, vkGetPhysicalDeviceQueueFamilyProperties)(physical, count, into);
  });
  for (const VkQueueFamilyProperties& family : families) {
    device.families.add({family.queueFlags, family.timestampValidBits});
  }
  const auto* group = find_in_chain<VkDeviceGroupDeviceCreateInfo>(
      info.pNext, VK_STRUCTURE_TYPE_DEVICE_GROUP_DEVICE_CREATE_INFO);
  device.is_group = group != nullptr && group->physicalDeviceCount > 1;
  record::Device facts = {.api = Api::vulkan, .clock_bits = 64};
  for (const VkDeviceQueueCreateInfo& queues : std::span(info.pQueueCreateInfos, info.queueCreateInfoCount)) {
    if (device.why_untimed(queues.queueFamilyIndex)) continue;
    Family& family = device.families[queues.queueFamilyIndex];
    family.queues_in_use += queues.queueCount;
    facts.clock_bits = std::min(facts.clock_bits, family.timestamp_bits);
  }

  VkPhysicalDeviceIDProperties identity = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES};
  VkPhysicalDeviceProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, &identity};
  const VkPhysicalDeviceProperties& properties = all.properties;
  TIMELOOM_NEXT(instance, vkGetPhysicalDeviceProperties)(physical, &all.properties);
  if (std::min(instance.version, properties.apiVersion) >= VK_API_VERSION_1_1) {
    TIMELOOM_NEXT(instance, vkGetPhysicalDeviceProperties2)(physical, &all);
    std::ranges::copy(identity.deviceUUID, facts.uuid.begin());
  }
  List<VkPhysicalDevice> siblings;
  enumerate_into(siblings, [&](uint32_t* count, VkPhysicalDevice* into) {
    TIMELOOM_NEXT(instance, vkEnumeratePhysicalDevices)(instance.handle, count, into);
  });
  facts.ordinal = static_cast<uint32_t>(std::ranges::find(siblings, physical) - siblings.begin());
  facts.tick_ns = properties.limits.timestampPeriod;
  TIMELOOM_NEXT(instance, vkGetPhysicalDeviceMemoryProperties)(physical, &device.memory);
  for (const VkMemoryHeap& heap : std::span(device.memory.memoryHeaps).first(device.memory.memoryHeapCount)) {
    if ((heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0) {
      facts.memory_bytes = std::max(facts.memory_bytes, heap.size);
    }
  }
  std::array<char, 64> driver{};
  std::snprintf(driver.data(), driver.size(), "%u.%u.%u", VK_API_VERSION_MAJOR(properties.apiVersion),
                VK_API_VERSION_MINOR(properties.apiVersion), VK_API_VERSION_PATCH(properties.apiVersion));
  device.number = portable::add_device(facts, properties.deviceName, driver.data());
}

int is_validation_layer(dl_phdr_info* library, size_t /*size*/, void* /*unused*/) {
  return std::strstr(library->dlpi_name, "khronos_validation") != nullptr ? 1 : 0;
}

VkResult VKAPI_CALL create_device(VkPhysicalDevice physical, const VkDeviceCreateInfo* info,
                                  const VkAllocationCallbacks* allocator, VkDevice* made) {
  static constinit probe::CallSite site = {"vkCreateDevice", plain};
  const auto& instance = static_cast<Instance&>(dispatch_of(physical));
  constexpr VkStructureType type = VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO;
  auto* link = find_link<VkLayerDeviceCreateInfo>(info->pNext, type, VK_LAYER_LINK_INFO);
  const auto* loader = find_link<VkLayerDeviceCreateInfo>(info->pNext, type, VK_LOADER_DATA_CALLBACK);
  auto* device = link != nullptr && loader != nullptr ? portable::make<Device>() : nullptr;
  if (device == nullptr) return VK_ERROR_OUT_OF_HOST_MEMORY;
  const auto create = reinterpret_cast<PFN_vkCreateDevice>(
      link->u.pLayerInfo->pfnNextGetInstanceProcAddr(instance.handle, site.name));
  const auto get = device->get_function = link->u.pLayerInfo->pfnNextGetDeviceProcAddr;
  link->u.pLayerInfo = link->u.pLayerInfo->pNext;

  portable::Call call;
  call.begin(site, 0);
  const Calibration* calibration =
      portable::wants_times(Api::vulkan) ? find_calibration(instance, physical) : nullptr;
  VkDeviceCreateInfo changed = *info;
  List<const char*> extensions;
  if (calibration != nullptr && add_extension(changed, extensions, calibration->extension)) {
    device->hidden_function = calibration->get_time;
  }
  VkResult result = create(physical, &changed, allocator, made);
  call.end(result);
  if (result == VK_SUCCESS) {
    device->is_device = true;
    device->handle = *made;
    device->is_validated = dl_iterate_phdr(is_validation_layer, nullptr) != 0;
    device->set_loader_data = loader->u.pfnSetDeviceLoaderData;
    for (size_t i = 0; i < function_count; ++i) {
      const char* name = name_of(static_cast<Function>(i));
      device->next[i] = get(*made, name);
      if (device->next[i] == nullptr && is_for_labels(name)) device->next[i] = instance.next[i];
    }
    if (calibration != nullptr) {
      device->get_time =
          reinterpret_cast<PFN_vkGetCalibratedTimestampsEXT>(get(*made, calibration->get_time));
    }
    describe(*device, instance, physical, *info);
    if (dispatches.set(dispatch_key(*made), device)) {
      list_device(device, true);
      return result;
    }
    reinterpret_cast<PFN_vkDestroyDevice>(get(*made, "vkDestroyDevice"))(*made, allocator);
    result = VK_ERROR_OUT_OF_HOST_MEMORY;
  }
  portable::destroy(device);
  return result;
}

void VKAPI_CALL destroy_device(VkDevice handle, const VkAllocationCallbacks* allocator) {
  static constinit probe::CallSite site = {"vkDestroyDevice", plain};
  if (handle == VK_NULL_HANDLE) return;
  portable::Call call;
  call.begin(site, 0);
  auto* device = static_cast<Device*>(dispatches.erase(dispatch_key(handle)));
  list_device(device, false);
  release_queues(*device);
  device->queries.release(*device);
  portable::write(record::Gone{0, device->number});
  forget_name(portable::key_of(handle));
  reinterpret_cast<PFN_vkDestroyDevice>(device->get_function(handle, site.name))(handle, allocator);
  portable::destroy(device);
  call.end(0);
}

template <class Own>
PFN_vkVoidFunction own_if(const char* name, const char* own_name, Own own) {
  return std::strcmp(name, own_name) == 0 ? reinterpret_cast<PFN_vkVoidFunction>(own) : nullptr;
}

PFN_vkVoidFunction VKAPI_CALL get_device_function(VkDevice handle, const char* name) {
  for (const PFN_vkVoidFunction own : {own_if(name, "vkGetDeviceProcAddr", get_device_function),
                                       own_if(name, "vkDestroyDevice", destroy_device)}) {
    if (own != nullptr) return own;
  }
  const Device& device = device_of(handle);
  if (device.hidden_function != nullptr && std::strcmp(name, device.hidden_function) == 0) return nullptr;
  return wrap(name, device.get_function(handle, name));
}

PFN_vkVoidFunction VKAPI_CALL get_instance_function(VkInstance handle, const char* name) {
  for (const PFN_vkVoidFunction own :
       {own_if(name, "vkGetInstanceProcAddr", get_instance_function),
        own_if(name, "vkCreateInstance", create_instance),
        own_if(name, "vkDestroyInstance", destroy_instance), own_if(name, "vkCreateDevice", create_device),
        own_if(name, "vkGetDeviceProcAddr", get_device_function),
        own_if(name, "vkDestroyDevice", destroy_device)}) {
    if (own != nullptr) return own;
  }
  const auto* instance =
      handle != VK_NULL_HANDLE ? static_cast<Instance*>(dispatches.find(dispatch_key(handle))) : nullptr;
  return instance != nullptr ? wrap(name, instance->get_function(handle, name)) : nullptr;
}

constexpr portable::VulkanBridge bridge = {take_begun,
                                           label_commands,
                                           label_queue,
                                           [](void* commands, const wire::Name* name) { name_object(portable::key_of(commands), name); },
                                           name_queue,
                                           last_ticket};

}  // namespace

// A process that has our variables but no recorder goes on without the layer.
TIMELOOM_HOOK(VkResult, vkNegotiateLoaderLayerInterfaceVersion, (VkNegotiateLayerInterface * loader)) {
  if (!probe::is_recording() || (probe::settings.flags & wire::Settings::trace_vulkan) == 0 ||
      loader->loaderLayerInterfaceVersion < 2) {
    return VK_ERROR_INITIALIZATION_FAILED;
  }
  loader->loaderLayerInterfaceVersion = 2;
  loader->pfnGetInstanceProcAddr = get_instance_function;
  loader->pfnGetDeviceProcAddr = get_device_function;
  loader->pfnGetPhysicalDeviceProcAddr = nullptr;
  portable::vulkan_bridge = &bridge;
  return VK_SUCCESS;
}

}  // namespace timeloom::vulkan
