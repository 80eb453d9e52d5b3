#include "record/cpu/perf_events.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>

#include "base/bytes.h"
#include "base/format.h"
#include "base/text.h"
#include "record/cpu/cpu_registers.h"
#include "record/proc.h"

namespace timeloom::record {
namespace {

using Scope = CpuOptions::Scope;

constexpr size_t ids_size = 24;
constexpr size_t smallest_ring = size_t{64} << 10;

size_t page_size() { return static_cast<size_t>(getpagesize()); }

struct Cpu {
  int number;
  // The job starts out on these. It can move to the others, but seldom does.
  bool is_near;
};

std::vector<Cpu> usable_cpus(bool is_system_wide) {
  using Set = std::array<cpu_set_t, 8>;
  Set near{};
  Set all{};
  sched_getaffinity(0, sizeof near, near.data());
  std::memset(all.data(), 0xff, sizeof all);
  if (!is_system_wide) {
    // The kernel cuts this down to what the container may use.
    sched_setaffinity(0, sizeof all, all.data());
    sched_getaffinity(0, sizeof all, all.data());
    sched_setaffinity(0, sizeof near, near.data());
  }
  std::vector<Cpu> cpus;
  const long count = is_system_wide ? sysconf(_SC_NPROCESSORS_CONF) : static_cast<long>(sizeof all * 8);
  for (int cpu = 0; cpu < count; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof all, all.data())) {
      cpus.push_back({cpu, is_system_wide || CPU_ISSET_S(cpu, sizeof near, near.data())});
    }
  }
  return cpus;
}

perf_event_attr common_request(const PerfEvents& events) {
  perf_event_attr request{.type = PERF_TYPE_SOFTWARE, .size = sizeof request};
  request.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU;
  request.inherit = events.is_system_wide ? 0 : 1;
  request.enable_on_exec = events.starts_at_exec && !events.is_system_wide ? 1 : 0;
  request.disabled = events.starts_at_exec && events.is_system_wide ? 0 : 1;
  request.exclude_kernel = request.exclude_hv = request.sample_id_all = request.watermark = 1;
  request.use_clockid = 1;
  request.clockid = CLOCK_MONOTONIC;
  return request;
}

perf_event_attr news_request(const CpuOptions& options, const PerfEvents& events) {
  perf_event_attr request = common_request(events);
  request.config = PERF_COUNT_SW_DUMMY;
  request.mmap = request.mmap2 = request.comm = request.comm_exec = request.task = 1;
  request.context_switch = options.switches != Scope::none ? 1 : 0;
  return request;
}

perf_event_attr sample_request(const CpuOptions& options, const PerfEvents& events, size_t ring_size) {
  perf_event_attr request = common_request(events);
  request.config = PERF_COUNT_SW_CPU_CLOCK;
  if (options.trigger) {
    request.type = options.trigger->event.type;
    request.config = options.trigger->event.config;
    request.config1 = options.trigger->event.config1;
  }
  request.freq = events.period == 0 ? 1 : 0;
  request.sample_period = events.period != 0 ? events.period : static_cast<uint64_t>(options.frequency);
  request.exclude_kernel = request.exclude_callchain_kernel = events.has_kernel ? 0 : 1;
  request.exclude_idle = options.trigger ? 0 : 1;
  request.exclude_callchain_user = 1;
  request.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_CALLCHAIN;
  if (events.period == 0) request.sample_type |= PERF_SAMPLE_PERIOD;
  request.sample_regs_user = sampled_register_mask();
  // Each sample takes this much of the ring, though the kernel copies only as much as the stack has.
  const size_t stack_size = std::clamp<size_t>(ring_size / 32, 8 << 10, 32 << 10);
  request.sample_stack_user = options.backtrace == CpuOptions::Backtrace::none ? 0 : stack_size;
  return request;
}

// With PERF_FORMAT_LOST, which older kernels and their headers lack.
Fd open_counting_losses(perf_event_attr request, pid_t tid, int cpu) {
  request.read_format = 16;
  if (Fd event = open_event(request, tid, cpu); event || errno != EINVAL) return event;
  request.read_format = 0;
  return open_event(request, tid, cpu);
}

// Returns 0, or the errno of perf_event_open, or -1 if the rings are too large.
int open_rings(const CpuOptions& options, const std::vector<pid_t>& tids, size_t size, PerfEvents& events) {
  const auto add = [&](perf_event_attr request, const Cpu& cpu, size_t ring_size, bool has_samples) {
    request.wakeup_watermark = static_cast<uint32_t>(ring_size / 4);
    bool has_ring = false;
    for (const pid_t tid : events.is_system_wide ? std::vector<pid_t>{-1} : tids) {
      Fd event = open_counting_losses(request, tid, cpu.number);
      if (!event && errno == ESRCH) continue;
      // Such a CPU is offline.
      if (!event) return errno == ENODEV && !events.rings.empty() ? 0 : errno;
      if (!std::exchange(has_ring, true)) {
        if (!events.rings.emplace_back(std::move(event), ring_size, has_samples)) return -1;
        continue;
      }
      if (ioctl(event.get(), PERF_EVENT_IOC_SET_OUTPUT, events.rings.back().fd()) != 0) return errno;
      events.redirected.push_back(std::move(event));
    }
    return has_ring ? 0 : ESRCH;
  };
  for (const Cpu& cpu : usable_cpus(events.is_system_wide)) {
    const size_t ring_size = cpu.is_near ? size : std::min(size, 2 * smallest_ring);
    const size_t news_size = std::max(std::min(ring_size / 2, 4 * smallest_ring), page_size());
    int error = add(news_request(options, events), cpu, news_size, false);
    if (error == 0 && options.samples_by_perf()) {
      error = add(sample_request(options, events, size), cpu, ring_size, true);
    }
    if (error == 0) continue;
    events.rings.clear();
    events.redirected.clear();
    return error;
  }
  return 0;
}

}  // namespace

Fd open_event(perf_event_attr request, pid_t pid, int cpu) {
  return if_spare(
      Fd(static_cast<int>(syscall(SYS_perf_event_open, &request, pid, cpu, -1, PERF_FLAG_FD_CLOEXEC))));
}

std::string paranoid_setting() {
  const std::string level = read_line("/proc/sys/kernel/perf_event_paranoid");
  return "kernel.perf_event_paranoid is " + (level.empty() ? "unknown" : level);
}

std::string why_refused(int error) {
  switch (error) {
    case EACCES:
      return text(
          "perf_event_open is refused (EACCES), and {}. It must be 2 or less, and SELinux or AppArmor must "
          "allow the call. Ask for `sysctl kernel.perf_event_paranoid=2`, or for CAP_PERFMON",
          paranoid_setting());
    case EPERM:
      return "perf_event_open is forbidden (EPERM), as by a container's seccomp profile. Start the container "
             "with `--cap-add PERFMON`, or with a profile that allows the call";
    case ENOSYS:
      return "there is no perf_event_open here (ENOSYS). A sandbox hides it, or the kernel lacks "
             "CONFIG_PERF_EVENTS. Use another container runtime or kernel";
    case ENOENT:
    case ENODEV:
    case EOPNOTSUPP:
      return text(
          "the kernel has no such perf event ({}), as in some sandboxes and virtual machines. Use another "
          "container runtime or machine",
          error == ENOENT ? "ENOENT" : errno_text(error));
    case EMFILE:
      return "perf events take two descriptors for each CPU, and with --pid that for each thread. Raise "
             "`ulimit -n`";
    default:
      return text(
          "perf_event_open fails ({}). It needs Linux 4.3, and a rate within "
          "kernel.perf_event_max_sample_rate",
          errno_text(error));
  }
}

PerfRing::PerfRing(Fd event, size_t size, bool has_samples)
    : event_(std::move(event)), size_(size), has_samples_(has_samples) {
  void* memory = mmap(nullptr, page_size() + size, PROT_READ | PROT_WRITE, MAP_SHARED, event_.get(), 0);
  if (memory != MAP_FAILED) page_ = static_cast<perf_event_mmap_page*>(memory);
}

PerfRing::PerfRing(PerfRing&& other) noexcept
    : event_(std::move(other.event_)),
      size_(other.size_),
      has_samples_(other.has_samples_),
      page_(std::exchange(other.page_, nullptr)),
      tail_(other.tail_) {}

PerfRing::~PerfRing() {
  if (page_ != nullptr) munmap(page_, page_size() + size_);
}

void PerfRing::collect(int64_t cutoff, std::vector<PerfRecord>& records) {
  const uint64_t head = std::atomic_ref(page_->data_head).load(std::memory_order_acquire);
  const std::string_view data(reinterpret_cast<const char*>(page_) + page_size(), size_);
  while (tail_ < head) {
    const size_t at = tail_ & (size_ - 1);
    const auto header = load<perf_event_header>(&data[at]);
    if (header.size < sizeof header + ids_size) {
      tail_ = head;
      break;
    }
    std::string_view body = data.substr(at, header.size);
    if (body.size() < header.size) {
      body = joined_.assign(body).append(data.substr(0, header.size - body.size()));
    }
    body.remove_prefix(sizeof header);
    const char* ids = header.type == PERF_RECORD_SAMPLE ? body.data() : &body[body.size() - ids_size];
    const PerfRecord record = {header,
                               body,
                               load<pid_t>(ids),
                               load<pid_t>(ids + 4),
                               load<int64_t>(ids + 8),
                               load<uint32_t>(ids + 16),
                               has_samples_};
    if (record.time >= cutoff) break;
    records.push_back(record);
    if (header.type == PERF_RECORD_LOST) announced_losses_ += load<uint64_t>(&body[8]);
    tail_ += header.size;
  }
}

void PerfRing::release() { std::atomic_ref(page_->data_tail).store(tail_, std::memory_order_release); }

uint64_t PerfRing::unannounced_losses() const {
  std::array<uint64_t, 2> value_and_lost{};
  if (read(event_.get(), value_and_lost.data(), sizeof value_and_lost) != sizeof value_and_lost) return 0;
  return value_and_lost[1] - std::min(value_and_lost[1], announced_losses_);
}

void PerfEvents::set_enabled(bool is_on) const {
  const unsigned long request = is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE;
  for (const PerfRing& ring : rings) ioctl(ring.fd(), request, 0);
  for (const Fd& event : redirected) ioctl(event.get(), request, 0);
}

PerfEvents open_perf_events(const CpuOptions& options, const std::vector<pid_t>& tids, bool starts_at_exec) {
  PerfEvents events = {.starts_at_exec = starts_at_exec, .has_kernel = options.samples_by_perf()};
  events.is_system_wide = options.sample == Scope::system_wide || options.switches == Scope::system_wide;
  events.period = options.trigger ? options.trigger_period : options.period_ns();
  const auto near =
      static_cast<size_t>(std::ranges::count_if(usable_cpus(events.is_system_wide), &Cpu::is_near));
  size_t size = std::clamp(std::bit_floor((size_t{64} << 20) / std::max<size_t>(near, 1)), 8 * smallest_ring,
                           64 * smallest_ring);
  while (const int error = open_rings(options, tids, size, events)) {
    const bool is_forbidden = error == EACCES || error == EPERM;
    if (error == -1 && size > smallest_ring) {
      size /= 2;
    } else if (is_forbidden && events.is_system_wide) {
      events.is_system_wide = false;
    } else if (is_forbidden && events.has_kernel) {
      events.has_kernel = false;
    } else {
      events.failure = error != -1 ? why_refused(error)
                                   : "the buffers of perf events need more locked memory. Raise `ulimit -l`";
      break;
    }
  }
  return events;
}

PerfSample parse_sample(const PerfEvents& events, const PerfRecord& record) {
  ByteReader in(record.body.substr(ids_size));
  PerfSample sample = {events.period != 0 ? events.period : in.fixed<uint64_t>()};
  for (auto left = in.fixed<uint64_t>(); left > 0; --left) {
    if (const auto address = in.fixed<uint64_t>(); address < PERF_CONTEXT_MAX) {
      sample.kernel_frames.push_back(address);
    }
  }
  const auto abi = in.fixed<uint64_t>();
  if (abi == PERF_SAMPLE_REGS_ABI_NONE) return sample;
  wire::cpu::Registers& registers = sample.registers.emplace();
  for (const uint8_t number : sampled_register_places()) registers[number] = in.fixed<uint64_t>();
  if (const auto size = in.fixed<uint64_t>(); size > 0 && abi == PERF_SAMPLE_REGS_ABI_64) {
    sample.stack = in.bytes(size);
    sample.stack = sample.stack.substr(0, in.fixed<uint64_t>());
  }
  return sample;
}

}  // namespace timeloom::record
