#include "probe/core/lane.h"

#include <pthread.h>
#include <sys/prctl.h>

#include <new>

#include "probe/core/calls.h"
#include "probe/core/ranges.h"
#include "probe/core/raw.h"
#include "probe/core/recorder_link.h"
#include "probe/core/usage.h"

namespace timeloom::probe {
namespace {

// A multiple of every page size. The Lane is at its end.
constexpr size_t private_size = size_t{64} << 10;
constexpr int max_lanes_of_thread = 8;
constexpr uint64_t retry_interval_ns = 100'000'000;

constinit Lane no_lane{};
pthread_key_t exit_key;
bool has_exit_key = false;

__thread bool is_attaching __attribute__((tls_model("initial-exec"))) = false;
__thread bool has_exited __attribute__((tls_model("initial-exec"))) = false;
__thread uint64_t retry_after __attribute__((tls_model("initial-exec"))) = 0;

wire::ThreadNews news_of_this_thread(wire::Kind kind) {
  wire::ThreadNews news{wire::Head::make(kind), now(), pthread_self(), raw::tid()};
  syscall(SYS_prctl, PR_GET_NAME, news.name.data());
  return news;
}

// A thread may still have events after its exit hook, in other destructors, so the kernel must agree.
Lane* adopt_lane() {
  if (image.retired_lanes.load(std::memory_order_relaxed) == 0) return nullptr;
  for (Lane* lane = image.lanes.load(std::memory_order_acquire); lane != nullptr;
       lane = lane->next_in_process) {
    uint32_t tid = lane->retired_tid.load(std::memory_order_acquire);
    if (tid == 0 || syscall(SYS_tgkill, image.pid, tid, 0) == 0 || errno != ESRCH) continue;
    if (!lane->retired_tid.compare_exchange_strong(tid, 0)) continue;
    image.retired_lanes.fetch_sub(1, std::memory_order_relaxed);
    return lane;
  }
  return nullptr;
}

// Threads take turns, or a burst of new ones could use up the descriptors that the program has left.
Lane* create_lane() {
  const raw::Turn turn(image.creating_lane);
  const size_t shared_size = sizeof(wire::ThreadMemory) + size_t{settings.ring_words} * 8;
  const raw::Descriptor file(create_shared_file(shared_size));
  char* const region = file ? raw::map_private(private_size + shared_size) : nullptr;
  if (region == nullptr) return nullptr;
  char* const shared = raw::map(region + private_size, shared_size, MAP_SHARED | MAP_FIXED, file.get());
  if (shared == nullptr || !send_patiently({.kind = wire::Message::thread}, file.get())) {
    raw::unmap(region, private_size + shared_size);
    return nullptr;
  }
  syscall(SYS_madvise, region, private_size, MADV_WIPEONFORK);
  syscall(SYS_madvise, shared, shared_size, MADV_DONTFORK);
  syscall(SYS_madvise, shared, shared_size, MADV_DONTDUMP);

  Lane* lane = new (shared - sizeof(Lane)) Lane{};
  lane->ring = wire::RingWriter(&lane->memory().positions, lane->memory().words(), settings.ring_words);
  lane->next_in_process = image.lanes.load(std::memory_order_relaxed);
  while (!image.lanes.compare_exchange_weak(lane->next_in_process, lane, std::memory_order_release)) {
  }
  return lane;
}

void retire(Lane& lane) {
  lane.retired_tid.store(lane.start.tid, std::memory_order_release);
  image.retired_lanes.fetch_add(1, std::memory_order_relaxed);
}

// Gives the thread its first lane or, with `outer`, one more.
Lane* attach(Lane* outer) {
  if (is_attaching || !is_recording() || wire::monotonic_ns() < retry_after || !is_own_process()) {
    return nullptr;
  }
  const raw::SignalsBlocked blocked;
  // A handler may have done it before signals were blocked.
  Lane*& place = outer != nullptr ? outer->inner : this_lane;
  if (place != nullptr && place->state != Lane::missing) return place;

  wire::ThreadNews start = outer != nullptr ? outer->start : news_of_this_thread(wire::Kind::thread_start);
  is_attaching = true;
  Lane* lane = adopt_lane();
  if (lane == nullptr) lane = create_lane();
  // This may allocate, and the allocator may call a hook.
  if (lane != nullptr && has_exit_key) pthread_setspecific(exit_key, &exit_key);
  is_attaching = false;
  if (lane == nullptr) {
    retry_after = wire::monotonic_ns() + retry_interval_ns;
    return nullptr;
  }

  if (outer == nullptr) start.serial = image.thread_serial.fetch_add(1, std::memory_order_relaxed) + 1;
  wire::ThreadMemory& memory = lane->memory();
  memory.set_range_count(0);
  memory.set_function_count(0);
  memory.call_count.store(0, std::memory_order_relaxed);
  memory.serial.store(start.serial, std::memory_order_release);
  lane->start = start;
  lane->is_announced = false;
  lane->is_helper = false;
  lane->text_used = 0;
  lane->inner = nullptr;
  lane->state = idle_state();
  make_room(*lane, 0);
  if (has_exited) retire(*lane);
  return place = lane;
}

void on_thread_exit(void* /*unused*/) {
  if (has_exited || this_lane->state == Lane::missing) return;
  const KeepErrno keep;
  const raw::SignalsBlocked blocked;
  has_exited = true;
  for (Lane* lane = this_lane; lane != nullptr; lane = lane->inner) {
    abandon_calls(*lane, 0);
    catch_up(*lane);
    abandon_ranges(*lane, lane->memory().range_count());
    close_functions(*lane, 0, false);
  }
  end_thread_usage(*this_lane);
  write_record(*this_lane, news_of_this_thread(wire::Kind::thread_exit), wire::Loss::thread_news);
  for (Lane* lane = this_lane; lane != nullptr; lane = lane->inner) retire(*lane);
}

bool recorder_listens() {
  if (image.state.load(std::memory_order_relaxed) != Image::recording) return false;
  if (process_memory->closed.load(std::memory_order_relaxed) == 0) return true;
  stop_recording();
  return false;
}

}  // namespace

__thread Lane* this_lane = &no_lane;
std::atomic<void (*)()> on_thread_start = nullptr;

uintptr_t idle_state() {
  const bool is_fast = (settings.flags & wire::Settings::use_cycles) != 0 && !measures_ranges();
  return is_fast ? Lane::idle_with_cycles : Lane::idle_with_clock;
}

void wake_recorder(Lane& lane) {
  const uint64_t mark = lane.ring.tail() + 1;
  // One thread's message wakes it for all.
  if (lane.woke_at != mark && !image.is_waking.exchange(true)) {
    send_now({.kind = wire::Message::wake});
    image.is_waking = false;
  }
  lane.woke_at = mark;
}

void prepare_lanes() { has_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0; }

void attach_thread() {
  if (find_lane() == nullptr) count_loss(wire::Loss::thread_news);
}

void forget_lane() { this_lane = &no_lane; }

Lane* create_process_lane() {
  const raw::SignalsBlocked blocked;
  Lane* lane = create_lane();
  if (lane != nullptr) lane->is_announced = true;
  return lane;
}

void become_helper_thread(const char* name) {
  syscall(SYS_prctl, PR_SET_NAME, name);
  if (Lane* lane = find_lane()) lane->is_helper = true;
}

Lane* find_lane() {
  if (image.state.load(std::memory_order_relaxed) == Image::dormant) return nullptr;
  const KeepErrno keep;
  // A signal's frame is larger than this, and our own frames differ by less.
  constexpr uintptr_t frame_slack = 768;
  const auto here = reinterpret_cast<uintptr_t>(__builtin_dwarf_cfa());
  Lane* lane = this_lane->state != Lane::missing ? this_lane : attach(nullptr);
  for (int count = 1; lane != nullptr && lane->state > Lane::idle_with_clock; ++count) {
    // A user that is not above us on the stack was left by a longjmp out of a handler.
    if (here + frame_slack > lane->state && !raw::on_signal_stack()) {
      lane->set_state(idle_state());
    } else if (count == max_lanes_of_thread) {
      return nullptr;
    } else {
      lane = lane->inner != nullptr ? lane->inner : attach(lane);
    }
  }
  return lane;
}

bool make_room(Lane& lane, size_t words) {
  const KeepErrno keep;
  const size_t needed = words + wire::words_of<wire::ThreadNews> + wire::words_of<wire::PlainSpan>;
  wire::Ticks stalled_at = wire::Ticks::none;
  Patience patience;
  while (!recorder_listens() || !lane.ring.find_room(needed)) {
    lane.ring.withhold_room();
    if (!recorder_listens()) return false;
    wake_recorder(lane);
    if (stalled_at == wire::Ticks::none) stalled_at = now();
    if ((settings.flags & wire::Settings::drop_when_full) != 0 || !patience.wait(lane.ring.tail())) {
      return false;
    }
  }
  if (!lane.is_announced) lane.ring.write(lane.start);
  lane.is_announced = true;
  if (stalled_at != wire::Ticks::none) {
    lane.ring.write(wire::PlainSpan{wire::Head::make(wire::Kind::stall), stalled_at, now()});
  } else if (lane.ring.used() > lane.ring.capacity() / 2) {
    wake_recorder(lane);
  }
  return true;
}

void name_thread(uint64_t handle, uint32_t tid, const char* name) {
  const LaneInUse lane;
  if (!lane) return;
  const KeepErrno keep;
  wire::ThreadNews news = news_of_this_thread(wire::Kind::thread_name);
  news.handle = handle;
  news.tid = tid;
  news.serial = 0;
  if (name != nullptr) {
    // NVTX names may be longer than the kernel's. The start of one serves if the shared file is full.
    const wire::Name* stored = register_name(name);
    news.head =
        wire::Head::make(wire::Kind::thread_name, 1, 0, stored != nullptr ? stored->id : wire::NameId::none);
    news.name = {};
    std::memcpy(news.name.data(), name, strnlen(name, news.name.size()));
  }
  write_record(*lane, news, wire::Loss::thread_news);
}

}  // namespace timeloom::probe
