// What the parts of the CUDA probe share. None of it is ever destroyed, so that a late callback is harmless.
//
// The driver loads the probe, which subscribes to CUPTI (injection.cpp). CUPTI fills buffers (buffers.cpp)
// and hands them back on any thread, where they are turned into records at once (activities.cpp). A thread of
// ours asks for them every so often, and for the last time at the end (flusher.cpp).
#pragma once

#include "probe/core/kernel_names.h"
#include "probe/cuda/library.h"

namespace timeloom::cuda {

namespace gpu = wire::gpu;

struct Tracer {
  probe::GpuRing ring;
  CUpti_SubscriberHandle subscriber = nullptr;
  // While this is false we make no call of CUPTI, except to read the buffers that it hands back.
  std::atomic<bool> is_active = false;
  // A forked child has copies of CUPTI's locks, but not its threads.
  bool is_forked = false;
  bool has_our_clock = false;
  // Calls and work have no records, as it is between two recordings.
  std::atomic<bool> is_resting = false;

  // Signs that CUPTI still works for us. Another tool can replace our callbacks without a word.
  std::atomic<bool> clock_was_read = false;
  std::atomic<uint32_t> calls_since_record = 0;
  std::atomic<uint32_t> calls_in_progress = 0;
};

extern Tracer tracer;
inline constinit probe::KernelNames kernel_names;

inline bool wants(wire::Settings::Flag flag) { return (probe::settings.flags & flag) != 0; }

inline void report(gpu::Problem problem, uint32_t code = 0, const char* detail = "") {
  probe::GpuWriter(tracer.ring).write(gpu::Trouble{problem, code}, detail != nullptr ? detail : "");
}

// A refusal is reported, under `what`.
bool enable_kind(CUpti_ActivityKind kind, const char* what);
void disable_kinds(uint64_t among = UINT64_MAX);
// Switches the kinds that come with each call off or on again, as the recorder wants.
void follow_phase();

// It takes a driver that has started. A second call does nothing if the first one worked.
CUptiResult enable_unified_memory();

}  // namespace timeloom::cuda
