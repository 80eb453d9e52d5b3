// How probes find the recorder, and what they say to it over its Unix socket.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstdint>

#include "wire/cpu.h"

namespace timeloom::wire {

// A Settings, in hexadecimal.
inline constexpr const char* settings_variable = "TIMELOOM_PROBE";
// Our part of LD_PRELOAD, so that it can be put back.
inline constexpr const char* preload_variable = "TIMELOOM_PROBE_PRELOAD";
// The name and the domain of the range that starts a capture. The domain "*" is any.
inline constexpr const char* trigger_variable = "TIMELOOM_PROBE_TRIGGER";
inline constexpr const char* trigger_domain_variable = "TIMELOOM_PROBE_TRIGGER_DOMAIN";
inline constexpr const char* nvtx_variable = "NVTX_INJECTION64_PATH";
inline constexpr const char* cuda_variable = "CUDA_INJECTION64_PATH";
inline constexpr const char* kokkos_variable = "KOKKOS_TOOLS_LIBS";
// Kokkos before 3.7 knows only this one.
inline constexpr const char* old_kokkos_variable = "KOKKOS_PROFILE_LIBRARY";
inline constexpr const char* openmp_variable = "OMP_TOOL_LIBRARIES";
// These two are lists, which may hold others' entries too. Vulkan's loader looks for layers under each folder
// of the first. Its own variables would hide the machine's layers, or need a recent loader.
inline constexpr const char* vulkan_variable = "XDG_CONFIG_DIRS";
inline constexpr const char* opencl_variable = "OPENCL_LAYERS";
// The names of --gpu-counters, with commas between.
inline constexpr const char* counters_variable = "TIMELOOM_PROBE_COUNTERS";
// What --pytorch asks for: operators, modules or both, with a comma between.
inline constexpr const char* pytorch_variable = "TIMELOOM_PROBE_PYTORCH";
// AddressSanitizer refuses to start behind a preloaded library unless it is told not to check.
inline constexpr const char* asan_variable = "ASAN_OPTIONS";
inline constexpr const char* asan_option = "verify_asan_link_order=0";

using Token = std::array<uint64_t, 2>;

// The kinds of call that --cudabacktrace names, and OS calls.
enum class StackOn : uint8_t { kernel, memory, sync, other, os_call, count };
inline constexpr uint64_t no_stack = UINT64_MAX;

struct Settings {
  enum Flag : uint64_t {
    use_cycles = 1,
    drop_when_full = 2,
    trace_osrt = 4,
    trace_annotations = 8,
    trace_nvtx = 1 << 4,
    trace_cublas = 1 << 5,
    trace_cudnn = 1 << 6,
    trace_cuda = 1 << 7,
    cuda_capture = 1 << 8,
    cuda_graph_nodes = 1 << 9,
    cuda_memory = 1 << 10,
    cuda_host_faults = 1 << 11,
    cuda_device_faults = 1 << 12,
    cuda_all_calls = 1 << 13,
    cuda_no_events = 1 << 14,
    cuda_all_events = 1 << 15,
    cuda_counters = 1 << 16,
    python_stacks = 1 << 17,
    // Perf events do not tell the recorder what is mapped, or how threads are scheduled.
    report_maps = 1 << 18,
    report_thread_times = 1 << 19,
    report_usage = 1 << 20,
    range_metrics = 1 << 21,
    // Of the calls that are too short for a stack, a bounded sample gets one: unlocks that had a waiter, and
    // GPU waits.
    stacks_of_releases = 1 << 22,
    stacks_of_short_waits = 1 << 23,
    hold_timer_in_waits = 1 << 24,
    trace_vulkan = 1 << 25,
    trace_opengl = 1 << 26,
    trace_dx12 = 1 << 27,
    trace_opencl = 1 << 28,
    // No timestamps are added to their work.
    vulkan_calls_only = 1 << 29,
    opengl_calls_only = 1 << 30,
    trace_hip = 1ULL << 31,
    trace_hsa = 1ULL << 32,
    trace_roctx = 1ULL << 33,
    trace_rccl = 1ULL << 34,
    trace_rocdecode = 1ULL << 35,
    trace_rocjpeg = 1ULL << 36,
    rocm_kernel_counters = 1ULL << 37,
    trace_mpi = 1ULL << 38,
    trace_ucx = 1ULL << 39,
    trace_openmp = 1ULL << 40,
    trace_kokkos = 1ULL << 41,
    patch_functions = 1ULL << 42,
    run_experiments = 1ULL << 43,
    // Each thread opens a perf event of its own, which is finer than a timer.
    signal_by_events = 1ULL << 44,
  };

  uint64_t socket_id = 0;
  // Anyone on the machine can reach the socket. Only the target's processes know this.
  Token token{};
  uint64_t osrt_threshold = 0;  // in ticks
  uint32_t ring_words = 0;
  // How often the counters of AMD's GPUs are read over time, or 0.
  uint32_t rocm_sampling_hz = 0;
  // A bit for each of those GPUs.
  uint64_t rocm_sampled_devices = 0;
  uint64_t flags = 0;
  uint64_t gpu_flush_ms = 0;
  // A call that takes this many ticks gets a stack.
  std::array<uint64_t, static_cast<size_t>(StackOn::count)> stack_thresholds = {no_stack, no_stack, no_stack,
                                                                                no_stack, no_stack};
  uint64_t timer_period_ns = 0;
  uint64_t counter_count = 0;
  std::array<cpu::Counter, cpu::max_counters> counters{};

  uint64_t threshold_of(StackOn kind) const { return stack_thresholds[static_cast<size_t>(kind)]; }
};

inline constexpr const char* hex_digits = "0123456789abcdef";

// An abstract address, which leaves nothing behind and needs no folder.
inline sockaddr_un socket_address(uint64_t socket_id) {
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = "\0timeloom-"};
  for (size_t i = 0; i < 16; ++i) address.sun_path[10 + i] = hex_digits[(socket_id >> (4 * i)) & 15];
  return address;
}
inline constexpr socklen_t socket_address_size = sizeof(sa_family_t) + 10 + 16;

// Each message has a connection of its own, so that the target never holds a descriptor of ours.
struct Message {
  enum Kind : uint32_t {
    process,  // with the ProcessMemory; `value` is the parent's pid and `name` the command line
    thread,   // with a ThreadMemory
    wake,     // a ring is filling up
    exec,     // the sender, child of `value`, is about to run the program whose path follows
    exec_failed,
    spawn,         // the sender started process `value`, whose path follows
    child_killed,  // the sender's child `value` ended with the wait status `status`
    capture_open,  // `value` tells the sender's ranges apart
    capture_close,
    // From here on they are questions.
    // With the file of one that has just been loaded. `value` is 1 if it calls the compiler's hooks. The
    // sender waits for a functions::Answer, and may ask again with an `address` for the stubs.
    module,
    // The sender waits for the causal::Board, and for its own number there.
    board,
    // `value` is a timeloom_request, and the name of an output may follow. The sender waits for one byte,
    // which is 1 if it was done.
    control,
  };
  // The `value` for the span from cudaProfilerStart, or the like, to its end.
  static constexpr uint32_t profiler_range = UINT32_MAX - 1;

  Token token{};
  Kind kind = wake;
  uint32_t pid = 0;  // as the sender knows it
  // Tells the images of one pid apart. 0 from a vfork child, which has none of its own.
  uint64_t image = 0;
  Ticks time = Ticks::none;
  uint64_t address = 0;
  uint32_t value = 0;
  uint32_t name = 0;
  uint32_t is_fork = 0;
  int32_t status = 0;
  std::array<char, 16> short_name{};
};

inline constexpr size_t max_message_path = 4096;

}  // namespace timeloom::wire
