// A libcupti that records what the stand-in driver does, and checks how it is used.
//
// Options that make it fail: subscribe_error=N; refuse_kind=N; unified_error=N; fatal_after=N kernels;
// no_clock, which keeps it on a clock of its own, with an offset and drift=PPM; version=N.
// Options that spoil every Nth kernel: drop=N, untimed=N, reversed=N, repeated=N, foreign=N, nameless=N.
// Others: unknown=N adds a record of another kind after it; lose_call=N; early=NS for the device's clock.
#include "stand_in/cupti.h"

#include <dlfcn.h>
#include <unistd.h>

#include <map>
#include <mutex>
#include <set>

namespace stand_in {

thread_local bool is_in_callback = false;

namespace {

using Call = std::pair<CUpti_ActivityKind, CUpti_CallbackId>;

struct Mischief {
  int64_t drop = number("drop"), untimed = number("untimed"), reversed = number("reversed");
  int64_t repeated = number("repeated"), foreign = number("foreign"), nameless = number("nameless");
  int64_t unknown = number("unknown"), lose_call = number("lose_call"), early = number("early");
  int64_t fatal_after = number("fatal_after"), drift = number("drift");
};

struct State {
  const Mischief mischief;
  const uint64_t born = now();
  pid_t pid = 0;
  CUpti_CallbackFunc subscriber = nullptr;
  bool is_refused = false;
  std::atomic<bool> is_dead = false;
  bool has_system_ids = false;
  bool was_offered_clock = false;
  bool has_driver_started = false;
  bool times_events = false;
  std::atomic<CUpti_TimestampCallbackFunc> clock = nullptr;
  std::atomic<uint64_t> kinds = 0;
  std::array<std::array<std::atomic<bool>, 4096>, CUPTI_CB_DOMAIN_SIZE> callbacks{};
  std::array<std::array<bool, 4096>, 2> silenced{};
  std::set<CUpti_ActivityUnifiedMemoryCounterKind> unified_counters;
  std::atomic<int64_t> kernels = 0;
  std::atomic<int64_t> calls = 0;
};

State& state = *new State;

uint32_t version() {
  static const uint32_t known = [] {
    uint32_t real = 0;
    REAL(cuptiGetVersion)(&real);
    return static_cast<uint32_t>(number("version", real));
  }();
  return known;
}

uint64_t on_default_clock(uint64_t time) {
  constexpr uint64_t offset = 1'700'000'000'000'000'000;
  return time + offset +
         static_cast<uint64_t>(static_cast<int64_t>(time - state.born) * state.mischief.drift / 1'000'000);
}

// The real one converts device times by a line between two readings. Here they are exact.
void put_on_clock(Record& record) {
  const CUpti_TimestampCallbackFunc clock = state.clock;
  if (clock == nullptr) return record.map_times(on_default_clock);
  const auto offset = static_cast<int64_t>(clock() - now());
  if (std::abs(offset) > 10'000'000'000) {
    record.map_times([offset](uint64_t time) { return time + static_cast<uint64_t>(offset); });
  }
}

Call find_call(const std::string& name) {
  static const auto& all = *new std::map<std::string, Call>([] {
    std::map<std::string, Call> found;
    for (const auto& [domain, kind] : {std::pair(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_ACTIVITY_KIND_DRIVER),
                                       {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_ACTIVITY_KIND_RUNTIME}}) {
      const char* text = nullptr;
      for (uint32_t id = 1; REAL(cuptiGetCallbackName)(domain, id, &text) == CUPTI_SUCCESS; ++id) {
        found[text] = {kind, id};
      }
    }
    return found;
  }());
  const auto found = all.find(name);
  return found != all.end() ? found->second : Call();
}

void callback(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  state.has_driver_started = true;
  if (!state.callbacks[domain][id] || state.is_dead) return;
  const bool before = std::exchange(is_in_callback, domain > CUPTI_CB_DOMAIN_RUNTIME_API);
  state.subscriber(nullptr, domain, id, data);
  is_in_callback = before;
}

bool is_enabled(CUpti_ActivityKind kind) { return (state.kinds >> kind & 1) != 0 && !state.is_dead; }

bool is_wanted(Record& record) {
  const CUpti_ActivityKind kind = record.kind();
  if (!is_enabled(kind)) return false;
  if (kind == CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER) {
    return state.unified_counters.contains(record.as<CUpti_ActivityUnifiedMemoryCounter3>().counterKind);
  }
  // Before 12.8 a query that is not ready has no record.
  if (kind == CUPTI_ACTIVITY_KIND_SYNCHRONIZATION) {
    return version() >= 26 || record.as<CUpti_ActivitySynchronization2>().returnValue == 0;
  }
  if (kind != CUPTI_ACTIVITY_KIND_DRIVER && kind != CUPTI_ACTIVITY_KIND_RUNTIME) return true;
  const CUpti_CallbackId id = record.as<CUpti_ActivityAPI>().cbid;
  const bool is_lost = state.mischief.lose_call != 0 && Call(kind, id) == find_call("cuLaunchKernel") &&
                       ++state.calls % state.mischief.lose_call == 0;
  return !is_lost && !state.silenced[kind == CUPTI_ACTIVITY_KIND_DRIVER ? 1 : 0][id];
}

void add_kernel(Record record, uint64_t finished_at) {
  const Mischief& mischief = state.mischief;
  const int64_t count = ++state.kernels;
  const auto is_due = [count](int64_t every) { return every != 0 && count % every == 0; };
  auto& kernel = record.as<CUpti_ActivityKernel9>();
  if (mischief.early != 0) {
    record.map_times([&](uint64_t time) { return time - static_cast<uint64_t>(mischief.early); });
  }
  if (is_due(mischief.untimed)) kernel.start = kernel.end = 0;
  if (is_due(mischief.reversed)) kernel.end = kernel.start - 1;
  if (is_due(mischief.foreign)) {
    record.map_times([](uint64_t time) { return 3 * time + (uint64_t{1} << 50); });
  }
  if (is_due(mischief.nameless)) kernel.name = nullptr;
  if (is_due(mischief.repeated)) store(record, finished_at);
  if (is_due(mischief.unknown)) store(Record(CUpti_Activity{CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION}), 0);
  is_due(mischief.drop) ? void(++buffers.dropped) : store(record, finished_at);
  if (count != mischief.fatal_after) return;
  CUpti_StateData failure{};
  failure.notification = {CUPTI_ERROR_OUT_OF_MEMORY, "no room on the device"};
  callback(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &failure);
  state.is_dead = true;
}

void add(Record record, uint64_t finished_at) {
  if (!is_wanted(record)) return;
  put_on_clock(record);
  record.kind() == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL ? add_kernel(record, finished_at)
                                                         : store(record, finished_at);
}

constexpr Tool tool = {find_call, callback, is_enabled, add, count_kernel};

void check_setting() {
  check_call();
  expect(state.subscriber != nullptr, "19: CUPTI was set up before the subscription");
}

// For a function that the real library of this version may lack.
CUptiResult if_present(const char* name, const std::function<void()>& body) {
  if (real_function(name) == nullptr) return CUPTI_ERROR_API_NOT_IMPLEMENTED;
  check_setting();
  body();
  return CUPTI_SUCCESS;
}

CUptiResult silence(const char* name, CUpti_ActivityKind kind, CUpti_CallbackId id, bool is_on) {
  return if_present(name, [=] {
    expect(is_enabled(kind), "56: calls were filtered before their kind was enabled");
    state.silenced[kind == CUPTI_ACTIVITY_KIND_DRIVER ? 1 : 0].at(id) = !is_on;
  });
}

}  // namespace

void* real_function(const char* name) {
  static void* const real = dlopen(std::getenv("STAND_IN_CUPTI"), RTLD_NOW | RTLD_DEEPBIND);
  return dlsym(real, name);
}

void check_call() {
  expect(state.pid == 0 || state.pid == getpid(), "38: a call of CUPTI in a forked child");
  expect(!state.is_refused, "52: a call of CUPTI by a tool that was refused");
}

}  // namespace stand_in

using namespace stand_in;

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name): NVIDIA's
CUptiResult cuptiGetVersion(uint32_t* to) {
  if (option("crash")) std::abort();
  *to = version();
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetResultString(CUptiResult result, const char** text) {
  return REAL(cuptiGetResultString)(result, text);
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char** name) {
  static const auto real = REAL(cuptiGetCallbackName);
  return real(domain, id, name);
}

CUptiResult cuptiActivityGetNextRecord(uint8_t* buffer, size_t size, CUpti_Activity** record) {
  static const auto real = REAL(cuptiActivityGetNextRecord);
  return real(buffer, size, record);
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc subscriber, void* /*data*/) {
  check_call();
  if (const auto error = static_cast<CUptiResult>(number("subscribe_error"))) return error;
  if (state.subscriber != nullptr) return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  state.pid = getpid();
  state.subscriber = subscriber;
  *handle = reinterpret_cast<CUpti_SubscriberHandle>(&state);
  *static_cast<const Tool**>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "stand_in_tool")) = &tool;
  return CUPTI_SUCCESS;
}

#if CUPTI_API_VERSION >= 130000
CUptiResult cuptiSubscribe_v2(CUpti_SubscriberHandle* handle, CUpti_CallbackFunc subscriber, void* data,
                              CUpti_SubscriberParams* names) {
  if (real_function(__func__) == nullptr) return CUPTI_ERROR_API_NOT_IMPLEMENTED;
  expect(names->structSize == CUpti_SubscriberParams_STRUCT_SIZE, "52: the wrong size of parameters");
  const CUptiResult result = cuptiSubscribe(handle, subscriber, data);
  state.is_refused = result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
  if (state.is_refused) std::snprintf(names->oldSubscriberName, names->oldSubscriberSize, "CUPTI for Kineto");
  return result;
}

CUptiResult cuptiActivityEnableCudaEventDeviceTimestamps(uint8_t is_on) {
  return if_present(__func__, [=] { state.times_events = is_on != 0; });
}
#endif

CUptiResult cuptiEnableCallback(uint32_t is_on, CUpti_SubscriberHandle /*handle*/,
                                CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  check_setting();
  state.callbacks.at(domain).at(id) = is_on != 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t is_on, CUpti_SubscriberHandle /*handle*/,
                              CUpti_CallbackDomain domain) {
  check_setting();
  for (std::atomic<bool>& callback : state.callbacks.at(domain)) callback = is_on != 0;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiSetThreadIdType(CUpti_ActivityThreadIdType type) {
  check_setting();
  expect(state.kinds == 0, "20: the type of thread ids was set after a kind was enabled");
  state.has_system_ids = type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc clock) {
  check_setting();
  // A second tool does this late, which is its own breach and not ours.
  expect(std::exchange(state.was_offered_clock, true) || state.kinds == 0,
         "21: the clock was set after a kind was enabled");
  if (option("no_clock")) return CUPTI_ERROR_NOT_SUPPORTED;
  state.clock = clock;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t* time) {
  *time = on_default_clock(now());
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc request,
                                           CUpti_BuffersCallbackCompleteFunc complete) {
  check_setting();
  buffers.request = request;
  buffers.complete = complete;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(CUpti_ActivityKind kind) {
  check_setting();
  expect(buffers.request != nullptr, "19: a kind was enabled before the buffers were registered");
  expect(state.has_system_ids, "20: thread ids are not the system's");
  expect(state.was_offered_clock, "21: a kind was enabled before the clock was set");
  expect(kind != CUPTI_ACTIVITY_KIND_KERNEL, "23: the kind that serialises kernels");
  expect(state.callbacks[CUPTI_CB_DOMAIN_STATE][CUPTI_CBID_STATE_FATAL_ERROR],
         "25: fatal errors are not heard");
  expect(kind != CUPTI_ACTIVITY_KIND_CUDA_EVENT || !state.times_events, "46: events are timed on the device");
  expect(kind != CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER || !state.unified_counters.empty(),
         "51: unified memory was enabled before it was configured");
  if (number("refuse_kind") == kind) return CUPTI_ERROR_NOT_COMPATIBLE;
  state.kinds |= uint64_t{1} << kind;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnableAndDump(CUpti_ActivityKind kind) { return cuptiActivityEnable(kind); }

CUptiResult cuptiActivityDisable(CUpti_ActivityKind kind) {
  check_setting();
  expect(!state.is_dead, "25: a call of CUPTI after it finalised itself");
  expect(kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL || version() != 130000,
         "45: kernels were disabled in 13.0");
  state.kinds &= ~(uint64_t{1} << kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityConfigureUnifiedMemoryCounter(CUpti_ActivityUnifiedMemoryCounterConfig* counters,
                                                       uint32_t count) {
  check_setting();
  expect(state.has_driver_started, "51: unified memory was configured before the driver had started");
  if (const auto error = static_cast<CUptiResult>(number("unified_error"))) return error;
  for (uint32_t i = 0; i < count; ++i) state.unified_counters.insert(counters[i].kind);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnableRuntimeApi(CUpti_CallbackId id, uint8_t is_on) {
  return silence(__func__, CUPTI_ACTIVITY_KIND_RUNTIME, id, is_on != 0);
}
CUptiResult cuptiActivityEnableDriverApi(CUpti_CallbackId id, uint8_t is_on) {
  return silence(__func__, CUPTI_ACTIVITY_KIND_DRIVER, id, is_on != 0);
}

CUptiResult cuptiActivityFlushAll(uint32_t flags) {
  check_setting();
  const bool is_forced = (flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED) != 0;
  expect(!is_in_callback, "33: a flush from a callback that is not an API call's");
  expect(!is_forced || !is_enabled(CUPTI_ACTIVITY_KIND_DRIVER), "32: a forced flush before the end");
  // One that was already on its way when CUPTI failed cannot be helped.
  if (static std::atomic<int> late_flushes = 0; state.is_dead) {
    expect(++late_flushes < 2, "25: a call of CUPTI after it finalised itself");
  } else {
    flush(is_forced);
  }
  return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityGetNumDroppedRecords(CUcontext /*context*/, uint32_t /*stream*/, size_t* dropped) {
  check_setting();
  *dropped = buffers.dropped.exchange(0);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiFinalize() {
  expect(false, "37: CUPTI was finalised");
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetContextId(CUcontext context, uint32_t* id) {
  *id = reinterpret_cast<Context*>(context)->id;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t* id) {
  *id = reinterpret_cast<Context*>(context)->device;
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetStreamIdEx(CUcontext /*context*/, CUstream stream, uint8_t /*per_thread*/, uint32_t* id) {
  check_setting();
  if (stream == nullptr) return CUPTI_ERROR_INVALID_STREAM;
  *id = static_cast<uint32_t>(reinterpret_cast<Numbered*>(stream)->id);
  return CUPTI_SUCCESS;
}

CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t* id) {
  *id = reinterpret_cast<Numbered*>(node)->id;
  return CUPTI_SUCCESS;
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
