// The loader's way in, a wrapper for each function of its table, and which of them have a hook.
#include <tuple>

#include "probe/opencl/commands.h"
#include "probe/opencl/objects.h"
#include "probe/portable/untyped.h"

namespace timeloom::opencl {
namespace {

using record::CallForm;

enum class Kind : uint8_t { plain, launch, wait, signal, build };

constexpr wire::CallType type_of(Kind kind) {
  constexpr std::array forms = {CallForm::plain, CallForm::plain, CallForm::wait, CallForm::signal,
                                CallForm::build};
  return record::call_type(Api::opencl, forms[static_cast<size_t>(kind)]);
}

// The second is for a command that blocks.
constinit std::array<std::array<probe::CallSite, 2>, static_cast<size_t>(Function::count)> sites = {{
#define TIMELOOM_CALL(name, kind) {{{#name, type_of(Kind::kind)}, {#name, type_of(Kind::wait)}}},
#include "opencl_calls.inc"
}};

constinit portable::UntypedCalls unknown_calls;
cl_icd_dispatch own;

template <auto member>
constexpr auto pass_on = [](Call&, auto... arguments) { return (next.*member)(arguments...); };
// An event that we hold keeps its queue, its context and what its command used.
template <auto member>
constexpr auto after_collecting = [](Call&, auto... arguments) {
  collect_all();
  return (next.*member)(arguments...);
};
template <auto member>
constexpr auto create_memory = [](Call& call, cl_context context, auto... more) {
  cl_mem memory = (next.*member)(context, more...);
  note_memory(call, context, memory);
  return memory;
};
template <auto member>
constexpr auto get_extension = [](Call&, auto... arguments) {
  const char* name = std::get<sizeof...(arguments) - 1>(std::tie(arguments...));
  void* function = (next.*member)(arguments...);
  if (function == nullptr || name == nullptr) return function;
  return unknown_calls.wrap(name, function, type_of(Kind::plain),
                            std::string_view(name).starts_with("clEnqueue") ? 1 : 0);
};

template <Function function, auto member>
constexpr auto hook = pass_on<member>;

#define TIMELOOM_HOOKED(name, with) \
  template <>                       \
  constexpr auto hook<Function::name, &cl_icd_dispatch::name> = with
// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a template
#define TIMELOOM_HOOKED_LIKE(name, kind) TIMELOOM_HOOKED(name, kind<&cl_icd_dispatch::name>)

constexpr auto retain = [](Call&, cl_command_queue queue) {
  retain_queue(queue);
  return next.clRetainCommandQueue(queue);
};
constexpr auto release = [](Call&, cl_command_queue queue) {
  collect_all();
  release_queue(queue);
  const cl_int result = next.clReleaseCommandQueue(queue);
  collect_all();
  return result;
};

TIMELOOM_HOOKED(clCreateCommandQueue, create_queue);
TIMELOOM_HOOKED(clCreateCommandQueueWithProperties, create_queue_with);
TIMELOOM_HOOKED(clRetainCommandQueue, retain);
TIMELOOM_HOOKED(clReleaseCommandQueue, release);
TIMELOOM_HOOKED(clGetCommandQueueInfo, get_queue_info);
TIMELOOM_HOOKED(clFinish, finish_queue);
TIMELOOM_HOOKED(clCreateUserEvent, create_user_event);
TIMELOOM_HOOKED(clSetUserEventStatus, set_user_event);
TIMELOOM_HOOKED(clRetainEvent, retain_event);
TIMELOOM_HOOKED(clReleaseEvent, release_event);
TIMELOOM_HOOKED(clWaitForEvents, wait_for_events);
TIMELOOM_HOOKED(clGetEventInfo, get_event_info);
TIMELOOM_HOOKED(clGetEventProfilingInfo, get_event_times);
TIMELOOM_HOOKED_LIKE(clFlush, after_collecting);
TIMELOOM_HOOKED_LIKE(clGetContextInfo, after_collecting);
TIMELOOM_HOOKED_LIKE(clReleaseContext, after_collecting);
TIMELOOM_HOOKED_LIKE(clReleaseMemObject, after_collecting);
TIMELOOM_HOOKED_LIKE(clCreateBuffer, create_memory);
TIMELOOM_HOOKED_LIKE(clCreateBufferWithProperties, create_memory);
TIMELOOM_HOOKED_LIKE(clCreateImage, create_memory);
TIMELOOM_HOOKED_LIKE(clCreateImage2D, create_memory);
TIMELOOM_HOOKED_LIKE(clCreateImage3D, create_memory);
TIMELOOM_HOOKED_LIKE(clCreateImageWithProperties, create_memory);
TIMELOOM_HOOKED_LIKE(clGetExtensionFunctionAddress, get_extension);
TIMELOOM_HOOKED_LIKE(clGetExtensionFunctionAddressForPlatform, get_extension);

// The last place of that type, or none.
constexpr size_t none = SIZE_MAX;
template <class Wanted, class... Arguments>
constexpr size_t place_of() {
  size_t found = none;
  size_t place = 0;
  ((found = std::is_same_v<Wanted, Arguments> ? place : found, ++place), ...);
  return found;
}

__attribute__((noinline)) void enter(Call& call, Function function, Kind kind, bool blocks) {
  call.begin(sites[static_cast<size_t>(function)][blocks ? 1 : 0],
             kind == Kind::plain || kind == Kind::build ? 0 : portable::new_id());
  if (kind == Kind::build) call.set_value(1);
}

__attribute__((noinline)) void leave(Call& call, bool waits, cl_int result) {
  waits ? call.end_wait(result) : call.end(result);
}

template <Function function, Kind kind, auto member, class Result, class... Arguments>
Result CL_API_CALL wrapper(Arguments... given) {
  std::tuple<Arguments...> arguments(given...);
  constexpr size_t event_place = place_of<cl_event*, Arguments...>();
  constexpr size_t list_place = place_of<const cl_event*, Arguments...>();
  constexpr size_t error_place = place_of<cl_int*, Arguments...>();
  constexpr bool is_command = kind == Kind::launch && event_place != none;
  bool blocks = false;
  if constexpr (blocking_argument<function> != 0) {
    blocks = std::get<blocking_argument<function>>(arguments) != CL_FALSE;
  }
  cl_int own_error = CL_SUCCESS;
  cl_int* error = &own_error;
  if constexpr (error_place != none) {
    cl_int*& asked = std::get<error_place>(arguments);
    error = asked = asked != nullptr ? asked : error;
  }
  [[maybe_unused]] cl_event own_event = nullptr;
  // The oldest kind of marker has no list, and fails if it is given no event.
  if constexpr (is_command && list_place != none) {
    if (std::get<event_place>(arguments) == nullptr) std::get<event_place>(arguments) = &own_event;
  }

  Call call;
  enter(call, function, kind, blocks);
  const auto forward = [&call](auto... changed) { return hook<function, member>(call, changed...); };
  if constexpr (std::is_void_v<Result>) {
    std::apply(forward, arguments);
    leave(call, false, CL_SUCCESS);
  } else {
    const Result result = std::apply(forward, arguments);
    if constexpr (std::is_same_v<Result, cl_int>) *error = result;
    if constexpr (is_command) {
      const auto add = [&](cl_command_queue queue, auto... more) {
        std::span<const cl_event> awaited;
        if constexpr (list_place != none) {
          awaited = {std::get<list_place>(arguments), std::get<list_place - 1>(arguments)};
        }
        const cl_event* event = std::get<event_place>(arguments);
        add_command(call, queue, describer<function>(result, more...),
                    sites[static_cast<size_t>(function)][0].name, awaited, *event, event != &own_event);
      };
      if (*error == CL_SUCCESS) std::apply(add, arguments);
      if (blocks) {
        call.add_awaited(Api::opencl, call.correlation());
        collect_all();
      }
    }
    leave(call, blocks || kind == Kind::wait, *error);
    return result;
  }
}

template <Function function, Kind kind, auto member, class Result, class... Arguments>
void wrap(Result(CL_API_CALL*& entry)(Arguments...)) {
  if (entry != nullptr) entry = wrapper<function, kind, member, Result, Arguments...>;
}
// The headers know no more of Direct3D's than that they are pointers.
template <Function, Kind, auto>
void wrap(void*& /*entry*/) {}

void wrap_all() {
#define TIMELOOM_CALL(name, kind) wrap<Function::name, Kind::kind, &cl_icd_dispatch::name>(own.name);
#include "opencl_calls.inc"
}

}  // namespace

extern "C" void* timeloom_before_call_(uint32_t index, probe::ThunkFrame& frame) {
  portable::Untyped& called = unknown_calls[index];
  frame.make_notes<Call>().begin(called.site, 0);
  if (called.kind != 0) portable::count_untimed(Api::opencl, Reason::unsupported);
  return called.function;
}

extern "C" void timeloom_after_call_(probe::ThunkFrame& frame) { frame.notes<Call>().end(0); }

TIMELOOM_HOOK(cl_int, clGetLayerInfo, (cl_layer_info name, size_t size, void* value, size_t* size_needed)) {
  if (name != CL_LAYER_API_VERSION || (value != nullptr && size < sizeof(cl_layer_api_version))) {
    return CL_INVALID_VALUE;
  }
  if (value != nullptr) *static_cast<cl_layer_api_version*>(value) = CL_LAYER_API_VERSION_100;
  if (size_needed != nullptr) *size_needed = sizeof(cl_layer_api_version);
  return CL_SUCCESS;
}

TIMELOOM_HOOK(cl_int, clInitLayer,
              (cl_uint count, const cl_icd_dispatch* below, cl_uint* own_count,
               const cl_icd_dispatch** table)) {
  // If it is listed twice, it would call itself.
  if (below == nullptr || own_count == nullptr || table == nullptr || next.clGetPlatformIDs != nullptr) {
    return CL_INVALID_VALUE;
  }
  *own_count = std::min(count, static_cast<cl_uint>(sizeof next / sizeof(void*)));
  std::memcpy(&next, below, *own_count * sizeof(void*));
  own = next;
  if (probe::is_recording() && (probe::settings.flags & wire::Settings::trace_opencl) != 0) wrap_all();
  *table = &own;
  return CL_SUCCESS;
}

}  // namespace timeloom::opencl
