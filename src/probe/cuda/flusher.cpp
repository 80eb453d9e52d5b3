#include "probe/cuda/flusher.h"

#include <cstdlib>

#include "probe/core/flushes.h"
#include "probe/cuda/buffers.h"

namespace timeloom::cuda {
namespace {

namespace raw = probe::raw;
using wire::ProcessMemory;

constexpr uint64_t second = 1'000'000'000;
// A thread that ends the process inside CUPTI may hold a lock that the flusher needs.
constexpr uint64_t patience_at_exit = 5 * second;
// For the work that is still queued when a capture ends.
constexpr uint64_t patience_for_device = second;

constinit probe::Flushes flushes;
std::atomic<bool> is_exiting = false;
bool has_thread = false;

void flush(uint32_t flags) {
  if (tracer.is_active) cupti.ActivityFlushAll(flags);
  size_t dropped = 0;
  // Reading the count sets it back.
  if (tracer.is_active && cupti.ActivityGetNumDroppedRecords(nullptr, 0, &dropped) == CUPTI_SUCCESS &&
      dropped > 0) {
    tracer.calls_since_record = 0;
    probe::count_loss(wire::Loss::gpu_vendor_dropped, dropped);
  }
}

void write_progress(uint64_t began, uint32_t request) {
  const uint64_t oldest = oldest_loan();
  const auto state = oldest < began ? gpu::Progress::some_held_back : gpu::Progress::none_held_back;
  probe::GpuWriter(tracer.ring).write(gpu::Progress{std::min(began, oldest), request, state});
}

// Each call that we see begin gets a record, and that takes a look at our clock.
bool has_lost_clock() {
  static constinit uint32_t calls_before = 0;
  static constinit int silent_rounds = 0;
  const uint32_t calls = tracer.calls_since_record;
  const bool had_calls = calls != std::exchange(calls_before, calls) && calls > 0;
  if (tracer.clock_was_read.exchange(false) || !tracer.has_our_clock) {
    silent_rounds = 0;
  } else if (had_calls) {
    ++silent_rounds;
  }
  return silent_rounds >= 3;
}

void step_aside() {
  if (tracer.is_active.exchange(false)) report(gpu::Problem::displaced);
}

// Finalising CUPTI would wait for every context, and can crash other threads. So it is only switched off.
void flush_for_good(uint32_t request) {
  const uint64_t began = wire::monotonic_ns();
  const uint32_t calls = tracer.calls_since_record;
  const bool has_finished_calls = calls > tracer.calls_in_progress;
  flush(0);
  while (tracer.is_active && !is_exiting && oldest_loan() < began &&
         wire::monotonic_ns() < began + patience_for_device) {
    raw::sleep_ns(10'000'000);
    flush(0);
  }
  if (tracer.is_active) disable_kinds();
  flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  if (has_finished_calls && tracer.calls_since_record >= calls && probe::is_recording()) step_aside();
  if (tracer.is_active.exchange(false)) {
    probe::GpuWriter(tracer.ring).write(gpu::Progress{began, request, gpu::Progress::last});
  }
}

void* run(void* /*unused*/) {
  probe::become_helper_thread("timeloom-cuda");
  std::atomic<uint32_t>& requests = probe::flush_requests();
  for (uint32_t request = 0; tracer.is_active;) {
    raw::wait_while(requests, request, probe::settings.gpu_flush_ms * 1'000'000);
    request = requests;
    if (tracer.is_active && (request & ProcessMemory::last_flush) == 0) follow_phase();
    if (has_lost_clock()) {
      step_aside();
    } else if ((request & ProcessMemory::last_flush) != 0 || !probe::is_recording()) {
      flush_for_good(request);
    } else {
      const uint64_t began = wire::monotonic_ns();
      flush(0);
      if (tracer.is_active) write_progress(began, request);
      flushes.note_served(request);
    }
  }
  flushes.note_served(probe::Flushes::all);
  return nullptr;
}

// It only waits for the flusher, so it is safe in a signal handler, from which _exit is often called.
void flush_before_end(bool is_certain) {
  if (!has_thread || tracer.is_forked || flushes.are_over()) return;
  const probe::KeepErrno keep;
  is_exiting = is_certain;
  flushes.ask_and_wait(is_certain, patience_at_exit);
}

void at_exit() {
  if (!has_thread && tracer.is_active) {
    is_exiting = true;
    flush_for_good(0);
  }
  flush_before_end(true);
}

}  // namespace

void start_flusher() {
  write_progress(wire::monotonic_ns(), 0);
  has_thread = probe::start_helper_thread(run);
  probe::call_before_image_ends(probe::Vendor::nvidia, flush_before_end);
  // Handlers run in the reverse order, so this comes before the runtime takes itself apart.
  std::atexit(at_exit);
}

// The wait is short, since the flusher may need a lock of CUPTI's that the caller's callback holds.
void flush_soon() {
  if (has_thread && !tracer.is_forked) flushes.ask_and_wait(false, second / 5);
}

void flush_now() { flush(0); }

}  // namespace timeloom::cuda
