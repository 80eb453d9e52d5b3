#include "probe/core/usage.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include <optional>

#include "probe/core/raw.h"

namespace timeloom::probe {
namespace {

namespace cpu = wire::cpu;

struct OpenCounter {
  // The image that opened it. A forked child has its parent's descriptor, which counts for the parent.
  uint64_t image;
  uint64_t id;
  int fd;
};

__thread std::array<OpenCounter, cpu::max_counters> counters __attribute__((tls_model("initial-exec")));
// Our own reads count as the thread's.
__thread uint64_t own_read_bytes __attribute__((tls_model("initial-exec"))) = 0;

// The first numbers in a small file.
template <size_t count>
std::optional<std::array<uint64_t, count>> read_numbers(const char* path) {
  std::array<char, 256> text{};
  const raw::Descriptor file(syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC));
  const long size = syscall(SYS_read, file.get(), text.data(), text.size() - 1);
  if (size <= 0) return std::nullopt;
  own_read_bytes += static_cast<uint64_t>(size);
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  std::array<uint64_t, count> numbers{};
  const char* at = text.data();
  for (uint64_t& number : numbers) {
    while (*at != '\0' && !is_digit(*at)) ++at;
    for (; is_digit(*at); ++at) number = number * 10 + static_cast<uint64_t>(*at - '0');
  }
  return numbers;
}

cpu::Usage usage_of(int whom, const char* io_path) {
  const uint64_t own = own_read_bytes;
  const auto io = read_numbers<2>(io_path);
  rusage used{};
  syscall(SYS_getrusage, whom, &used);
  const auto nanoseconds = [](timeval time) {
    return static_cast<uint64_t>(time.tv_sec * 1'000'000 + time.tv_usec) * 1000;
  };
  const auto count = [](long value) { return static_cast<uint64_t>(value); };
  return {nanoseconds(used.ru_utime),
          nanoseconds(used.ru_stime),
          nanoseconds(used.ru_utime) + nanoseconds(used.ru_stime),
          count(used.ru_maxrss) * 1024,
          count(used.ru_minflt),
          count(used.ru_majflt),
          count(used.ru_nvcsw),
          count(used.ru_nivcsw),
          io ? (*io)[0] - std::min((*io)[0], own) : cpu::unknown,
          io ? (*io)[1] : cpu::unknown,
          count(used.ru_inblock) * 512,
          count(used.ru_oublock) * 512};
}

// The program may have closed the descriptor, and have a file of its own under that number now.
bool is_still_ours(const OpenCounter& counter) {
  uint64_t id = 0;
  return counter.id != 0 && syscall(SYS_ioctl, counter.fd, PERF_EVENT_IOC_ID, &id) == 0 && id == counter.id;
}

void open_counter(OpenCounter& counter, const cpu::Counter& wanted) {
  perf_event_attr request{.type = wanted.type, .size = sizeof request, .config = wanted.config};
  request.config1 = wanted.config1;
  request.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  request.exclude_kernel = request.exclude_hv = wanted.excludes_kernel != 0;
  const raw::Descriptor first(syscall(SYS_perf_event_open, &request, 0, -1, -1, PERF_FLAG_FD_CLOEXEC));
  // Out of the way of a program that expects its next descriptor to be a low one.
  constexpr int lowest = 256;
  counter = {image.id, 0,
             first ? static_cast<int>(syscall(SYS_fcntl, first.get(), F_DUPFD_CLOEXEC, lowest)) : -1};
  if (syscall(SYS_ioctl, counter.fd, PERF_EVENT_IOC_ID, &counter.id) != 0) {
    count_loss(wire::Loss::counter_not_opened);
  }
}

void read_counters(cpu::Readings& into) {
  for (size_t i = 0; i < settings.counter_count; ++i) {
    OpenCounter& counter = counters[i];
    const bool is_open = is_still_ours(counter);
    if (is_open && counter.image != image.id) syscall(SYS_close, counter.fd);
    if (counter.image != image.id || (!is_open && counter.id != 0)) {
      open_counter(counter, settings.counters[i]);
    }
    into.counters[i] = {};
    if (counter.id != 0 &&
        syscall(SYS_read, counter.fd, into.counters[i].data(), sizeof into.counters[i]) > 0) {
      own_read_bytes += sizeof into.counters[i];
    }
  }
}

uint64_t thread_cpu_ns() {
  timespec time{};
  syscall(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<uint64_t>(time.tv_sec * 1'000'000'000 + time.tv_nsec);
}

}  // namespace

cpu::Usage process_usage() {
  const KeepErrno keep;
  return usage_of(RUSAGE_SELF, "/proc/self/io");
}

void read_thread_usage(cpu::Readings& into, bool is_start) {
  const KeepErrno keep;
  const uint64_t at_end = is_start ? 0 : thread_cpu_ns();
  if (!is_start) read_counters(into);
  into.usage = usage_of(RUSAGE_THREAD, "/proc/thread-self/io");
  if (is_start) read_counters(into);
  into.usage[cpu::cpu_ns] = is_start ? thread_cpu_ns() : at_end;
}

void end_thread_usage(Lane& lane) {
  const KeepErrno keep;
  for (OpenCounter& counter : counters) {
    if (is_still_ours(counter)) syscall(SYS_close, counter.fd);
    counter = {image.id};
  }
  if ((settings.flags & wire::Settings::report_thread_times) == 0) return;
  // Reading the clock brings the kernel's sum up to date.
  thread_cpu_ns();
  if (const auto times = read_numbers<3>("/proc/thread-self/schedstat")) {
    write_cpu_record(lane, cpu::ThreadTimes{now(), (*times)[0], (*times)[1], (*times)[2]});
  }
}

}  // namespace timeloom::probe
