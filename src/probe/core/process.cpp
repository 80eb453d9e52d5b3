#include "probe/core/process.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>

#include <cstdlib>

#include "probe/core/annotate.h"
#include "probe/core/environment.h"
#include "probe/core/gpu_ring.h"
#include "probe/core/lane.h"
#include "probe/core/names.h"
#include "probe/core/raw.h"
#include "probe/core/recorder_link.h"
#include "probe/core/stacks.h"
#include "probe/core/usage.h"
#include "probe/core/watcher.h"

namespace timeloom::probe {

constinit Image image{};
constinit wire::Settings settings;
wire::ProcessMemory* process_memory = nullptr;
const Watcher* watcher = nullptr;
constinit std::atomic<NameResource> name_resource = nullptr;
constinit const std::atomic<uint32_t> first_phase = 0;
constinit const std::atomic<uint32_t>* phase = &first_phase;

namespace {

constinit std::array<std::atomic<BeforeImageEnds>, static_cast<size_t>(Vendor::count)> before_image_ends{};

constexpr size_t max_command_line = size_t{64} << 10;

// These outlive a fork.
enum class History : uint8_t { none, recorded, given_up } history = History::none;
wire::NameId command_line = wire::NameId::none;
uint32_t previous_pid = 0;

__thread bool is_starting __attribute__((tls_model("initial-exec"))) = false;

void add_loss(wire::Loss loss, uint64_t count = 1) {
  wire::LossCounter& counter = process_memory->losses[static_cast<size_t>(loss)];
  const wire::Ticks time = now();
  if (counter.first.load(std::memory_order_relaxed) == wire::Ticks::none) {
    counter.first.store(time, std::memory_order_relaxed);
  }
  counter.last.store(time, std::memory_order_relaxed);
  counter.count.fetch_add(count, std::memory_order_release);
}

wire::NameId store_command_line() {
  char* buffer = raw::map_private(max_command_line);
  if (buffer == nullptr) return wire::NameId::none;
  const raw::Descriptor file(syscall(SYS_openat, AT_FDCWD, "/proc/self/cmdline", O_RDONLY | O_CLOEXEC));
  const long size = syscall(SYS_read, file.get(), buffer, max_command_line);
  const wire::Name* name = size > 0 ? append_name(buffer, static_cast<size_t>(size)) : nullptr;
  raw::unmap(buffer, max_command_line);
  return name != nullptr ? name->id : wire::NameId::none;
}

bool announce(int memory, bool is_fork) {
  wire::Message message{.kind = wire::Message::process, .name = static_cast<uint32_t>(command_line)};
  message.value = is_fork ? previous_pid : static_cast<uint32_t>(syscall(SYS_getppid));
  message.is_fork = is_fork ? 1 : 0;
  syscall(SYS_prctl, PR_GET_NAME, message.short_name.data());
  return send_patiently(message, memory);
}

bool start_after_exec() {
  if (!read_environment()) return false;
  if (getpagesize() == sizeof image) syscall(SYS_madvise, &image, sizeof image, MADV_WIPEONFORK);
  const raw::Descriptor file(create_shared_file(process_memory_size));
  char* memory = file ? raw::map(nullptr, process_memory_size, MAP_SHARED, file.get()) : nullptr;
  if (memory == nullptr) return false;
  process_memory = reinterpret_cast<wire::ProcessMemory*>(memory);
  // A core dump would otherwise fill in every page.
  syscall(SYS_madvise, memory, process_memory_size, MADV_DONTDUMP);
  command_line = store_command_line();
  phase = &process_memory->phase;
  share_annotation_table();
  prepare_lanes();
  if (nvtx_is_displaced()) add_loss(wire::Loss::nvtx_displaced);
  if (cuda_is_displaced()) add_loss(wire::Loss::cuda_displaced);
  return announce(file.get(), false);
}

bool copy_names_to(int file) {
  const char* base = reinterpret_cast<const char*>(process_memory);
  for (size_t at = offsetof(wire::ProcessMemory, newest_category), end = names_end(); at < end;) {
    const long written = syscall(SYS_pwrite64, file, base + at, end - at, at);
    if (written <= 0) return false;
    at += static_cast<size_t>(written);
  }
  return true;
}

// The child gets a file of its own, with its parent's names at the same addresses.
bool start_after_fork() {
  if (process_memory->closed.load(std::memory_order_relaxed) != 0) return false;
  const raw::Descriptor file(create_shared_file(process_memory_size));
  if (!file || !copy_names_to(file.get()) || !announce(file.get(), true) ||
      raw::map(process_memory, process_memory_size, MAP_SHARED | MAP_FIXED, file.get()) == nullptr) {
    // The memory is still the parent's, so the recorder sees this.
    add_loss(wire::Loss::fork);
    return false;
  }
  syscall(SYS_madvise, process_memory, process_memory_size, MADV_DONTDUMP);
  forget_later_names();
  return true;
}

void after_fork_in_child() {
  const KeepErrno keep;
  // Kernels before 4.14 do not wipe on fork.
  if (image.state.load() != Image::fresh && !is_own_process()) {
    image.lanes = nullptr;
    image.retired_lanes = 0;
    image.creating_lane = 0;
    image.is_waking = false;
    image.gave_up_at = 0;
    image.state = Image::fresh;
    forget_lane();
  }
  attach_thread();
}

__attribute__((constructor)) void on_load() {
  const KeepErrno keep;
  if (!is_recording()) return;
  pthread_atfork(nullptr, nullptr, after_fork_in_child);
  on_exit([](int code, void*) { note_exit(code); }, nullptr);
  prepare_stacks();
  attach_thread();
}

}  // namespace

bool start_recording() {
  // Before libc has started there is no environment to read.
  if (is_starting || (history == History::none && environ == nullptr)) return false;
  const KeepErrno keep;
  const raw::SignalsBlocked blocked;
  Image::State state = Image::fresh;
  if (!image.state.compare_exchange_strong(state, Image::starting)) {
    for (; state == Image::starting; state = image.state.load()) raw::sleep_ns(20'000);
    return state == Image::recording;
  }
  is_starting = true;
  image.pid = raw::pid();
  image.id = wire::monotonic_ns() << 16 ^ image.pid;
  const bool started =
      history == History::none ? start_after_exec() : history == History::recorded && start_after_fork();
  is_starting = false;
  if (!started) {
    stop_recording();
    return false;
  }
  history = History::recorded;
  previous_pid = image.pid;
  image.state.store(Image::recording, std::memory_order_release);
  return true;
}

bool is_own_process() { return raw::pid() == image.pid; }

void stop_recording() {
  history = History::given_up;
  settings.flags &= wire::Settings::use_cycles;
  image.state.store(Image::dormant, std::memory_order_release);
}

void note_exit(int code) {
  if (image.state.load() != Image::recording || !is_own_process()) return;
  name_thread(0, raw::tid(), nullptr);
  if (const LaneInUse lane; lane) end_thread_usage(*lane);
  if ((settings.flags & wire::Settings::report_usage) != 0) process_memory->final_usage = process_usage();
  process_memory->exit_code.store(code & 0xff, std::memory_order_relaxed);
  process_memory->exit_time.store(now(), std::memory_order_release);
}

void note_child_killed(int pid, int status) {
  const KeepErrno keep;
  if (is_recording()) {
    send_now({.kind = wire::Message::child_killed, .value = static_cast<uint32_t>(pid), .status = status});
  }
}

void count_loss(wire::Loss loss, uint64_t count) {
  if (image.state.load(std::memory_order_acquire) == Image::recording) add_loss(loss, count);
}

std::atomic<uint32_t>& flush_requests() { return process_memory->flush_request; }

std::span<const uint32_t> throttled_functions() {
  const uint32_t count = process_memory->throttled_count.load(std::memory_order_acquire);
  return std::span(process_memory->throttled).first(std::min(count, wire::functions::max_throttled));
}

void add_in_flight(wire::portable::Api api, int64_t change) {
  if (is_recording()) process_memory->in_flight[static_cast<size_t>(api)].fetch_add(change);
}

void call_before_image_ends(Vendor vendor, BeforeImageEnds prepare) {
  before_image_ends[static_cast<size_t>(vendor)] = prepare;
}

void prepare_for_end(bool is_certain) {
  for (const BeforeImageEnds prepare : before_image_ends) {
    if (prepare != nullptr && is_own_process()) prepare(is_certain);
  }
}

}  // namespace timeloom::probe
