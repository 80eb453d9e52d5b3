// The memory that a target shares with the recorder: one file for the process, and one for each thread.
// The files are sparse, so the generous sizes here cost address space and not memory.
#pragma once

#include "wire/cpu.h"
#include "wire/functions.h"
#include "wire/portable.h"
#include "wire/ring.h"

namespace timeloom::wire {

inline constexpr uint32_t max_open_ranges = 16384;
inline constexpr uint32_t max_measured_ranges = 256;
inline constexpr uint32_t max_open_calls = 32;
inline constexpr size_t max_open_text = size_t{1} << 20;

// A range lives here from its push to its pop, and only then enters the ring, whole. So a dropped record
// cannot pair a push with the wrong pop, and the recorder can always see what a thread is in.
struct OpenRange {
  Head head;
  Ticks start;
  // The rest is set only for Kind::detailed_range.
  Details details;
  uint64_t text_offset;
};

struct OpenCall {
  Head head;
  Ticks start;
  uint64_t first_value;
  uintptr_t stack_pointer;
};

// The ring's words follow this in the file.
struct alignas(4096) ThreadMemory {
  RingPositions positions;
  // Written by the thread alone, and read when the recorder writes a checkpoint or the thread is dead.
  // The open ranges are counted in bytes, which the fast path can add to an address as they are.
  alignas(64) std::atomic<uint32_t> range_bytes;
  std::atomic<uint32_t> call_count;
  std::atomic<uint32_t> function_bytes;
  // The serial of the thread whose ranges and calls these are.
  std::atomic<uint32_t> serial;
  std::array<OpenCall, max_open_calls> calls;
  OpenRange no_range;  // all zeros
  std::array<OpenRange, max_open_ranges> ranges;
  std::array<char, max_open_text> text;
  // For --range-metrics: those at the start of each range.
  std::array<cpu::Readings, max_measured_ranges> readings;
  std::array<cpu::Readings, max_measured_ranges> function_readings;
  // The calls of each throttled function, by all the threads that have had this ring.
  std::array<uint64_t, functions::max_throttled> counted_calls;
  std::array<functions::OpenFunction, functions::max_depth> open_functions;

  uint32_t function_count() const {
    return function_bytes.load(std::memory_order_acquire) / sizeof open_functions[0];
  }
  void set_function_count(uint32_t count) {
    function_bytes.store(count * sizeof open_functions[0], std::memory_order_release);
  }
  uint32_t range_count() const { return range_bytes.load(std::memory_order_acquire) / sizeof(OpenRange); }
  void set_range_count(uint32_t count) {
    range_bytes.store(count * sizeof(OpenRange), std::memory_order_release);
  }
  // The innermost range when they take `bytes`. It is `no_range` for 0, which saves the fast path a branch.
  OpenRange* innermost(size_t bytes) {
    return reinterpret_cast<OpenRange*>(reinterpret_cast<char*>(this) + offsetof(ThreadMemory, no_range) +
                                        bytes);
  }
  uint64_t* words() { return reinterpret_cast<uint64_t*>(this + 1); }
};

// What a probe could not record. The recorder's losses.cpp has the words for each.
enum class Loss : uint8_t {
  ring_full,
  no_ring,
  range_end,
  pop_without_push,
  name_cut,
  payload_skipped,
  domain_limit,
  thread_news,
  unreachable,
  fork,
  nvtx_displaced,
  cuda_displaced,
  cuda_probe_missing,
  cuda_fork,
  gpu_vendor_dropped,
  gpu_buffer_discarded,
  gpu_buffer_cut,
  gpu_unknown_kind,
  gpu_not_counted,
  library_not_hooked,
  stack_skipped,
  timer_not_started,
  timer_displaced,
  counter_not_opened,
  pytorch_unknown,
  object_not_named,
  mpi_unknown,
  mpi_not_followed,
  kokkos_section,
  module_not_patched,
  function_too_deep,
  count,
};

struct LossCounter {
  std::atomic<uint64_t> count;
  // Of those that the recorder has not seen yet. It sets `first` back to none.
  std::atomic<Ticks> first;
  std::atomic<Ticks> last;
};

// An immutable string, followed by its bytes and a NUL. NVTX handles point to these.
struct Name {
  NameId id;  // none if the name is in private memory, because the shared file is full
  uint32_t size;
  // The head of a plain range with this name, or 0 if such a range needs more than the fast path does.
  Head plain_head;
  uint32_t hash;

  const char* text() const { return reinterpret_cast<const char*>(this + 1); }
};

// The text of a Name that is a link in the list of category names.
struct CategoryName {
  NameId older;
  NameId name;
  uint32_t domain;
  uint32_t category;
};

inline constexpr uint32_t default_domain = 0;
inline constexpr uint32_t annotate_domain = 1;
inline constexpr uint32_t roctx_domain = 2;
inline constexpr uint32_t rccl_domain = 3;
inline constexpr uint32_t first_named_domain = functions::domain + 1;
// The ranges of these domains are sources of their own.
inline constexpr const char* cublas_domain = "cuBLAS";
inline constexpr const char* cudnn_domain = "cuDNN";
inline constexpr const char* pytorch_domain = "PyTorch";
inline constexpr const char* kokkos_domain = "Kokkos";
inline constexpr uint32_t max_domains = Head::max_aux + 1;

// Names follow this in the file. They are never dropped, and a forked child starts with a copy.
struct ProcessMemory {
  // The recorder counts this up while it runs, and sets `closed` when it wants no more.
  std::atomic<uint64_t> heartbeat;
  std::atomic<uint32_t> closed;
  // A futex, which counts the requests for a GPU probe's records in all but its lowest bit.
  std::atomic<uint32_t> flush_request;
  static constexpr uint32_t last_flush = 1;

  alignas(64) std::atomic<Ticks> exit_time;
  std::atomic<int32_t> exit_code;
  cpu::Usage final_usage;
  std::array<LossCounter, static_cast<size_t>(Loss::count)> losses;
  // By portable::Api: launches whose times have not been written yet.
  std::array<std::atomic<int64_t>, portable::api_count> in_flight;
  // The recorder appends the ids of the functions that are only to be counted.
  std::atomic<uint32_t> throttled_count;
  std::array<uint32_t, functions::max_throttled> throttled;

  // From here on, a forked child keeps what its parent had.
  alignas(64) std::atomic<NameId> newest_category;
  // The recorder counts it up. While it is odd, the probes rest between two recordings.
  std::atomic<uint32_t> phase;
  // The table of annotate.h lies here, so that the recorder can switch its first word.
  alignas(8) std::atomic<uint32_t> annotations_enabled;
  std::array<uint32_t, 63> annotation_table;
  std::array<std::atomic<NameId>, max_domains> domains;
};

// Returns the least value that answers it. The caller then wakes the futex.
inline uint32_t request_flush(std::atomic<uint32_t>& requests, bool is_last) {
  if (is_last) requests.fetch_or(ProcessMemory::last_flush);
  return requests.fetch_add(2) + 2;
}

}  // namespace timeloom::wire
