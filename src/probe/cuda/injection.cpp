// Starts CUPTI when the driver loads us. The order is CUPTI's: subscribe, set thread ids and the clock,
// register the buffers, and only then enable kinds of record. Nothing here calls CUDA, which has not started
// yet.
#include <pthread.h>

#include "probe/cuda/activities.h"
#include "probe/cuda/api_table.h"
#include "probe/cuda/buffers.h"
#include "probe/cuda/callbacks.h"
#include "probe/cuda/flusher.h"

namespace timeloom::cuda {

constinit Tracer tracer;

namespace {

using gpu::Problem;
using wire::Settings;

std::atomic<uint64_t> enabled_kinds = 0;

uint64_t read_clock() {
  if (!tracer.clock_was_read.load(std::memory_order_relaxed)) {
    tracer.clock_was_read.store(true, std::memory_order_relaxed);
  }
  return wire::monotonic_ns();
}

bool note_enabled(CUpti_ActivityKind kind, CUptiResult result) {
  if (result == CUPTI_SUCCESS) enabled_kinds.fetch_or(uint64_t{1} << kind);
  return result == CUPTI_SUCCESS;
}

bool open_library() {
  const Search search = open_cupti();
  if (search == Search::found) {
    probe::GpuWriter(tracer.ring).write(gpu::Session{cupti.version}, cupti.path.data());
  } else {
    report(search == Search::too_new ? Problem::library_too_new : Problem::no_library, 0, cupti.path.data());
  }
  return search == Search::found;
}

bool subscribe() {
  std::array<char, 128> holder{};
  SubscriberNames names = {sizeof names, "Timeloom", holder.data(), holder.size() - 1};
  CUptiResult result = cupti.Subscribe_v2(&tracer.subscriber, on_callback, nullptr, &names);
  if (result == CUPTI_ERROR_API_NOT_IMPLEMENTED) {
    result = cupti.Subscribe(&tracer.subscriber, on_callback, nullptr);
  }
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    report(Problem::second_subscriber, result, holder.data());
  } else if (result == CUPTI_ERROR_NOT_INITIALIZED) {
    report(Problem::library_too_new, result, cupti.path.data());
  } else if (result != CUPTI_SUCCESS) {
    report(Problem::start_failed, result, result_name(result));
  }
  return result == CUPTI_SUCCESS;
}

bool prepare_records() {
  CUptiResult result = cupti.SetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
  tracer.has_our_clock = cupti.ActivityRegisterTimestampCallback(read_clock) == CUPTI_SUCCESS;
  if (result == CUPTI_SUCCESS) result = cupti.ActivityRegisterCallbacks(lend_buffer, take_buffer_back);
  if (result != CUPTI_SUCCESS) report(Problem::start_failed, result, result_name(result));
  return result == CUPTI_SUCCESS;
}

// Timing an event on the device can make streams wait for each other. CUPTI 12.8 and 12.9 cannot be told not
// to.
void enable_events() {
  if (wants(Settings::cuda_no_events)) return;
  const bool is_harmless =
      cupti.ActivityEnableCudaEventDeviceTimestamps(0) == CUPTI_SUCCESS || cupti.version < cupti_12_8;
  if (is_harmless || wants(Settings::cuda_all_events)) {
    enable_kind(CUPTI_ACTIVITY_KIND_CUDA_EVENT, "events");
  } else {
    report(Problem::no_event_records);
  }
}

void enable_kinds() {
  // These come only when the thing is made, which may have been before we started.
  for (const CUpti_ActivityKind kind :
       {CUPTI_ACTIVITY_KIND_DEVICE, CUPTI_ACTIVITY_KIND_CONTEXT, CUPTI_ACTIVITY_KIND_STREAM}) {
    if (!note_enabled(kind, cupti.ActivityEnableAndDump(kind))) {
      enable_kind(kind, "the facts of devices, contexts and streams");
    }
  }
  enable_kind(CUPTI_ACTIVITY_KIND_RUNTIME, "calls of the runtime");
  enable_kind(CUPTI_ACTIVITY_KIND_DRIVER, "calls of the driver");
  silence_noisy_calls();
  // With counters, kernels are traced only once those have failed.
  if (!wants(Settings::cuda_counters)) enable_kind(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, "kernels");
  enable_kind(CUPTI_ACTIVITY_KIND_MEMCPY, "copies");
  enable_kind(CUPTI_ACTIVITY_KIND_MEMCPY2, "copies between devices");
  enable_kind(CUPTI_ACTIVITY_KIND_MEMSET, "fills");
  enable_kind(CUPTI_ACTIVITY_KIND_OVERHEAD, "CUPTI's overhead");
  enable_kind(CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, "synchronisation");
  cupti.ActivityEnableAllSyncRecords(0);
  enable_events();
  if (!wants(Settings::cuda_graph_nodes)) {
    enable_kind(CUPTI_ACTIVITY_KIND_GRAPH_TRACE, "whole graph launches");
  }
  if (wants(Settings::cuda_memory)) {
    enable_kind(CUPTI_ACTIVITY_KIND_MEMORY2, "allocations");
    enable_kind(CUPTI_ACTIVITY_KIND_MEMORY_POOL, "memory pools");
  }
}

void after_fork_in_child() {
  tracer.is_active = false;
  if (!std::exchange(tracer.is_forked, true)) probe::count_loss(wire::Loss::cuda_fork);
}

void start() {
  if (!probe::is_recording() || !wants(Settings::trace_cuda)) return;
  tracer.ring.lane = probe::create_process_lane();
  if (tracer.ring.lane == nullptr) return probe::count_loss(wire::Loss::no_ring);
  if (!open_library() || !subscribe() || !prepare_records()) return;
  pthread_atfork(nullptr, nullptr, after_fork_in_child);
  read_api_names();
  prepare_activities();
  tracer.is_active = true;
  enable_callbacks();
  enable_kinds();
  start_flusher();
}

}  // namespace

bool enable_kind(CUpti_ActivityKind kind, const char* what) {
  const CUptiResult result = cupti.ActivityEnable(kind);
  if (result != CUPTI_SUCCESS) report(Problem::kind_refused, result, what);
  return note_enabled(kind, result);
}

void disable_kinds(uint64_t among) {
  const uint64_t kinds = enabled_kinds.fetch_and(~among) & among;
  for (uint32_t kind = 0; kind < 64; ++kind) {
    // The first release of 13.0 can deadlock on this one.
    const bool is_risky = kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && cupti.version == cupti_13_0;
    if ((kinds >> kind & 1) != 0 && !is_risky) cupti.ActivityDisable(static_cast<CUpti_ActivityKind>(kind));
  }
}

// Graphs and allocations stay on. They would be missed for good if they were made meanwhile.
void follow_phase() {
  constexpr std::array frequent = {CUPTI_ACTIVITY_KIND_RUNTIME,           CUPTI_ACTIVITY_KIND_DRIVER,
                                   CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                                   CUPTI_ACTIVITY_KIND_MEMCPY2,           CUPTI_ACTIVITY_KIND_MEMSET,
                                   CUPTI_ACTIVITY_KIND_SYNCHRONIZATION,   CUPTI_ACTIVITY_KIND_CUDA_EVENT};
  static constinit uint64_t resting_kinds = 0;
  const bool rests = probe::is_resting();
  if (rests != tracer.is_resting) {
    for (const CUpti_ActivityKind kind : frequent) {
      const uint64_t bit = uint64_t{1} << kind;
      if (rests) resting_kinds |= enabled_kinds & bit;
      if (!rests && (resting_kinds & bit) != 0) enable_kind(kind, "calls and work, once more");
    }
    rests ? disable_kinds(resting_kinds) : silence_noisy_calls();
    tracer.is_resting = rests;
  }
  if (rests) tracer.calls_since_record = 0;
}

CUptiResult enable_unified_memory() {
  constexpr CUpti_ActivityKind kind = CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER;
  if ((enabled_kinds >> kind & 1) != 0) return CUPTI_SUCCESS;
  std::array<CUpti_ActivityUnifiedMemoryCounterConfig, 5> counters{};
  uint32_t count = 0;
  const auto add = [&](CUpti_ActivityUnifiedMemoryCounterKind counter) {
    counters[count++] = {CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES, counter, 0, 1};
  };
  add(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD);
  add(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH);
  add(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD);
  if (wants(Settings::cuda_host_faults)) add(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_CPU_PAGE_FAULT_COUNT);
  if (wants(Settings::cuda_device_faults)) add(CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_GPU_PAGE_FAULT);
  CUptiResult result = cupti.ActivityConfigureUnifiedMemoryCounter(counters.data(), count);
  if (result == CUPTI_SUCCESS) result = cupti.ActivityEnable(kind);
  note_enabled(kind, result);
  return result;
}

}  // namespace timeloom::cuda

// It succeeds whatever happens, so that the driver has no reason to fail.
extern "C" TIMELOOM_SHARED int InitializeInjection() {
  static constinit std::atomic<bool> was_called = false;
  const timeloom::probe::KeepErrno keep;
  if (!was_called.exchange(true)) timeloom::cuda::start();
  return 1;
}
