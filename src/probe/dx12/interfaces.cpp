// Direct3D 12 on vkd3d. The tables of its interfaces are changed in place, as it knows its own objects by
// them. Markers go to the Vulkan layer beneath, which times them with its own labels.
#include <tuple>

#include "probe/dx12/markers.h"
#include "probe/hooks/late_hooks.h"
#include "probe/portable/late_results.h"
#include "probe/portable/vulkan_bridge.h"

#define CINTERFACE
#define INITGUID
#define NOMINMAX
#define VKD3D_NO_PROTOTYPES
#include <vkd3d.h>

namespace timeloom::dx12 {
namespace {

using portable::Api;
using portable::Call;
using portable::HandleMap;
using portable::List;
using portable::vulkan_bridge;
using wire::portable::CallForm;
using wire::portable::Mark;

struct Awaited {
  void* fence;
  uint64_t value;
};

// The library's own.
struct {
  PFN_vkd3d_create_instance create_instance;
  PFN_vkd3d_create_device create_device;
  PFN_vkd3d_acquire_vk_queue acquire_queue;
  PFN_vkd3d_release_vk_queue release_queue;
  unsigned (*wait_event)(HANDLE, unsigned);
} vkd3d;
std::atomic<size_t> wide_size = sizeof(wchar_t);

// Vulkan's handle beneath each queue, and beneath each command list that is open.
constinit HandleMap<void*, 8> beneath;
constinit HandleMap<const wire::Name*, 10> names;
portable::Lock fences_lock = 0;
constinit HandleMap<portable::Signals*, 8> fences;
constinit HandleMap<Awaited*, 8> events;

constexpr bool is_one_of(std::string_view name, std::initializer_list<std::string_view> all) {
  return std::ranges::find(all, name) != all.end();
}

// A method, as a type.
template <size_t size>
struct Method {
  // NOLINTNEXTLINE(*-avoid-c-arrays, *-explicit-*): from a literal
  constexpr Method(const char (&whole)[size]) { std::copy_n(whole, size, text.begin()); }
  constexpr std::string_view whole() const { return {text.data(), size - 1}; }
  consteval std::string_view name() const { return whole().substr(whole().rfind(':') + 1); }
  constexpr bool is_of_queue() const { return whole().starts_with("ID3D12CommandQueue"); }
  constexpr bool is_of_list() const { return whole().starts_with("ID3D12GraphicsCommandList"); }
  consteval CallForm form() const {
    return whole() == "ID3D12Fence::Signal"                            ? CallForm::signal
           : whole() == "ID3D12Fence::SetEventOnCompletion"            ? CallForm::wait
           : name().starts_with("Create") && name().ends_with("State") ? CallForm::build
                                                                       : CallForm::plain;
  }
  std::array<char, size> text{};
};

template <class Interface, class... Later>
void adopt(void* unknown, const IID& id, const auto&... later_ids);

void add_signal(void* fence, uint64_t value, uint64_t ticket) {
  const portable::Turn turn(fences_lock);
  portable::Signals* signals = fences.find(fence);
  if (signals == nullptr) signals = portable::make<portable::Signals>();
  if (signals != nullptr) signals->add(value, ticket);
  if (!fences.set(fence, signals)) portable::destroy(signals);
}

uint64_t ticket_of(Awaited awaited) {
  const portable::Turn turn(fences_lock);
  const portable::Signals* signals = fences.find(awaited.fence);
  return signals != nullptr ? signals->ticket_of(awaited.value) : 0;
}

void expect_event(HANDLE event, Awaited awaited) {
  const portable::Turn turn(fences_lock);
  Awaited* known = events.find(event);
  if (known == nullptr) known = portable::make<Awaited>();
  if (known != nullptr) *known = awaited;
  if (!events.set(event, known)) portable::destroy(known);
}

void forget(void* object) {
  beneath.erase(object);
  names.erase(object);
  const portable::Turn turn(fences_lock);
  portable::destroy(fences.erase(object));
}

void set_name(void* object, bool is_queue, const void* wide) {
  List<char> text;
  append_as_utf8(text, wide, wide_size, 4096);
  const wire::Name* name =
      text.empty() || !probe::is_recording() ? nullptr : probe::remember_name(text.begin(), text.size());
  if (name == nullptr && !text.empty()) probe::count_loss(wire::Loss::object_not_named);
  names.set(object, name);
  if (is_queue && !text.empty() && vulkan_bridge != nullptr) {
    vulkan_bridge.load()->name_queue(beneath.find(object), text.begin());
  }
}

void add_marker(void* object, bool is_queue, Mark::Kind kind, UINT format = 0, const void* data = nullptr,
                UINT size = 0) {
  const portable::VulkanBridge* bridge = vulkan_bridge;
  List<char> text;
  if (bridge == nullptr) return;
  (is_queue ? bridge->label_queue : bridge->label_commands)(
      beneath.find(object), read_marker(kind, format, data, size, wide_size, text));
}

void* take_begun() { return vulkan_bridge != nullptr ? vulkan_bridge.load()->take_begun() : nullptr; }

// After a method of the device has made it.
void note_object(std::string_view method, void* made) {
  if (method == "CreateCommandQueue") {
    auto* queue = static_cast<ID3D12CommandQueue*>(made);
    adopt<ID3D12CommandQueue>(made, IID_ID3D12CommandQueue);
    if (vkd3d.acquire_queue == nullptr || vkd3d.release_queue == nullptr) return;
    beneath.set(made, vkd3d.acquire_queue(queue));
    vkd3d.release_queue(queue);
  } else if (method == "CreateCommandList") {
    beneath.set(made, take_begun());
    adopt<ID3D12GraphicsCommandList, ID3D12GraphicsCommandList1, ID3D12GraphicsCommandList2>(
        made, IID_ID3D12GraphicsCommandList, IID_ID3D12GraphicsCommandList1, IID_ID3D12GraphicsCommandList2);
  } else if (method == "CreateCommandAllocator") {
    adopt<ID3D12CommandAllocator>(made, IID_ID3D12CommandAllocator);
  } else {
    adopt<ID3D12Fence>(made, IID_ID3D12Fence);
  }
}

template <Method method>
void before(Call& call, void* self, [[maybe_unused]] auto... arguments) {
  constexpr std::string_view name = method.name();
  if constexpr (name == "SetName") set_name(self, method.is_of_queue(), arguments...);
  if constexpr (name == "BeginEvent") add_marker(self, method.is_of_queue(), Mark::begin, arguments...);
  if constexpr (name == "SetMarker") add_marker(self, method.is_of_queue(), Mark::instant, arguments...);
  if constexpr (name == "EndEvent") add_marker(self, method.is_of_queue(), Mark::end);
  if constexpr (name == "CreateCommandList" || (name == "Reset" && method.is_of_list())) take_begun();
  if constexpr (method.form() == CallForm::build) call.set_value(1);
  if constexpr (name == "Close") {
    void* commands = beneath.erase(self);
    if (commands != nullptr) vulkan_bridge.load()->name_commands(commands, names.find(self));
  }
  if constexpr (name == "Signal" && method.is_of_queue()) {
    if (vulkan_bridge != nullptr) {
      add_signal(arguments..., vulkan_bridge.load()->last_ticket(beneath.find(self)));
    }
  } else if constexpr (name == "Signal") {
    call.set_value(call.correlation());
    add_signal(self, arguments..., call.correlation());
  }
}

// For one that has succeeded.
template <Method method>
void after(Call& call, void* self, [[maybe_unused]] auto... arguments) {
  constexpr std::string_view name = method.name();
  if constexpr (is_one_of(name, {"CreateCommandQueue", "CreateCommandList", "CreateCommandAllocator",
                                 "CreateFence"})) {
    if (void** made = std::get<sizeof...(arguments) - 1>(std::tie(arguments...))) {
      note_object(name, *made);
    }
  }
  if constexpr (name == "Reset" && method.is_of_list()) beneath.set(self, take_begun());
  if constexpr (name == "SetEventOnCompletion") {
    const auto [value, event] = std::pair(arguments...);
    // With no event, the call itself waits.
    event != nullptr ? expect_event(event, {self, value})
                     : call.add_awaited(Api::dx12, ticket_of({self, value}));
  }
}

// What vkd3d calls of its own is its own business.
__thread const void* outermost __attribute__((tls_model("initial-exec")));

template <Method method, class Function>
struct Wrapper;

template <Method method, class Result, class Self, class... Arguments>
struct Wrapper<method, Result(STDMETHODCALLTYPE*)(Self*, Arguments...)> {
  static inline Result(STDMETHODCALLTYPE* original)(Self*, Arguments...) = nullptr;
  static inline constinit probe::CallSite site = {method.text.data(),
                                                  wire::portable::call_type(Api::dx12, method.form())};

  static Result STDMETHODCALLTYPE run(Self* self, Arguments... arguments) {
    if constexpr (method.name() == "Release") {
      const Result left = original(self);
      if (left == 0) forget(self);
      return left;
    } else {
      Call call;
      if (outermost > &call) return original(self, arguments...);
      outermost = &call;
      call.begin(site, method.form() == CallForm::wait || method.form() == CallForm::signal
                           ? portable::new_id()
                           : 0);
      before<method>(call, self, arguments...);
      if constexpr (std::is_void_v<Result>) {
        original(self, arguments...);
        leave(call, self, S_OK);
      } else {
        const Result result = original(self, arguments...);
        if constexpr (std::is_same_v<Result, HRESULT>) {
          if (SUCCEEDED(result)) after<method>(call, self, arguments...);
          leave(call, self, result);
        } else {
          leave(call, self, S_OK);
        }
        return result;
      }
    }
  }

  static void leave(Call& call, Self* self, HRESULT result) {
    call.end(result, names.find(self));
    outermost = nullptr;
  }

  // A second copy of vkd3d is left alone.
  static void install(Result(STDMETHODCALLTYPE* const& entry)(Self*, Arguments...)) {
    if (original != nullptr || entry == nullptr) return;
    original = entry;
    probe::replace_pointer(reinterpret_cast<void* const&>(entry), reinterpret_cast<void*>(run));
  }
};

template <class Interface>
void patch(Interface* object) {
  static constinit std::atomic<bool> is_done = false;
  static constinit portable::Lock lock = 0;
  if (is_done) return;
  const portable::Turn turn(lock);
#define TIMELOOM_CALL(Family, Since, name)                                                           \
  if constexpr (std::is_same_v<Interface, Since>) {                                                  \
    Wrapper<Method(#Family "::" #name), decltype(Since##Vtbl::name)>::install(object->lpVtbl->name); \
  }
#include "dx12_calls.inc"
  is_done = true;
}

template <class Interface, class... Later>
void adopt(void* unknown, const IID& id, const auto&... later_ids) {
  auto* object = static_cast<Interface*>(unknown);
  void* found = nullptr;
  if (FAILED(object->lpVtbl->QueryInterface(object, &id, &found))) return;
  object = static_cast<Interface*>(found);
  patch(object);
  object->lpVtbl->Release(object);
  if constexpr (sizeof...(Later) > 0) adopt<Later...>(unknown, later_ids...);
}

constexpr wire::CallType plain = wire::portable::call_type(Api::dx12, CallForm::plain);

HRESULT create_instance(const vkd3d_instance_create_info* info, vkd3d_instance** made) {
  if (info != nullptr && (info->wchar_size == 2 || info->wchar_size == 4)) wide_size = info->wchar_size;
  return vkd3d.create_instance(info, made);
}

HRESULT create_device(const vkd3d_device_create_info* info, REFIID id, void** made) {
  static constinit probe::CallSite site = {"D3D12CreateDevice", plain};
  const vkd3d_instance_create_info* instance = info != nullptr ? info->instance_create_info : nullptr;
  if (instance != nullptr && (instance->wchar_size == 2 || instance->wchar_size == 4)) {
    wide_size = instance->wchar_size;
  }
  Call call;
  call.begin(site, 0);
  const HRESULT result = vkd3d.create_device(info, id, made);
  if (result == S_OK && made != nullptr) {
    adopt<ID3D12Device, ID3D12Device1>(*made, IID_ID3D12Device, IID_ID3D12Device1);
  }
  call.end(result);
  return result;
}

unsigned wait_event(HANDLE event, unsigned milliseconds) {
  static constinit probe::CallSite site = {"vkd3d_wait_event",
                                           wire::portable::call_type(Api::dx12, CallForm::wait)};
  Call call;
  call.begin(site, portable::new_id());
  const unsigned result = vkd3d.wait_event(event, milliseconds);
  Awaited awaited{};
  if (result == 0) {
    const portable::Turn turn(fences_lock);
    Awaited* known = events.erase(event);
    if (known != nullptr) awaited = *known;
    portable::destroy(known);
  }
  call.add_awaited(Api::dx12, ticket_of(awaited));
  call.end_wait(static_cast<int32_t>(result));
  return result;
}

bool wants(const char* file) {
  const std::string_view name(file, std::strcspn(file, "."));
  return (probe::settings.flags & wire::Settings::trace_dx12) != 0 &&
         (name == "libvkd3d" || name == "libvkd3d-utils");
}

void* wrap(const char* name, void* function) {
  void* answer = function;
  const auto take = [&]<class Function>(const char* wanted, Function& original,
                                        std::type_identity_t<Function> own) {
    if (std::strcmp(name, wanted) != 0 || function == reinterpret_cast<void*>(own)) return;
    original = reinterpret_cast<Function>(function);
    if (own != nullptr) answer = reinterpret_cast<void*>(own);
  };
  take("vkd3d_create_instance", vkd3d.create_instance, create_instance);
  take("vkd3d_create_device", vkd3d.create_device, create_device);
  take("vkd3d_wait_event", vkd3d.wait_event, wait_event);
  take("vkd3d_acquire_vk_queue", vkd3d.acquire_queue, nullptr);
  take("vkd3d_release_vk_queue", vkd3d.release_queue, nullptr);
  return answer;
}

}  // namespace
}  // namespace timeloom::dx12

constinit const timeloom::probe::LateHooks timeloom::probe::late_hooks = {dx12::wants, dx12::wrap};
