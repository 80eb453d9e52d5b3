// System calls that pass no hook and are no cancellation point. They set errno.
#pragma once

#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>
#include <utility>

namespace timeloom::probe::raw {

inline uint32_t pid() { return static_cast<uint32_t>(syscall(SYS_getpid)); }
inline uint32_t tid() { return static_cast<uint32_t>(syscall(SYS_gettid)); }

// Null on failure.
inline char* map(void* at, size_t size, int flags, int fd = -1) {
  const long address = syscall(SYS_mmap, at, size, PROT_READ | PROT_WRITE, flags, fd, 0);
  return address == -1 ? nullptr : reinterpret_cast<char*>(address);
}
inline char* map_private(size_t size) {
  return map(nullptr, size, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE);
}
inline void unmap(void* at, size_t size) { syscall(SYS_munmap, at, size); }

inline void sleep_ns(long nanoseconds) {
  const timespec length = {0, nanoseconds};
  syscall(SYS_nanosleep, &length, nullptr);
}

class Descriptor {
 public:
  explicit Descriptor(long fd) : fd_(static_cast<int>(fd)) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (fd_ >= 0) syscall(SYS_close, fd_);
  }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_;
};

class SignalsBlocked {
 public:
  SignalsBlocked() {
    // A sandbox may answer a system call with SIGSYS, which kills if it is blocked.
    const uint64_t all = ~(uint64_t{1} << (SIGSYS - 1));
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &all, &before_, sizeof all);
  }
  SignalsBlocked(const SignalsBlocked&) = delete;
  SignalsBlocked& operator=(const SignalsBlocked&) = delete;
  ~SignalsBlocked() { syscall(SYS_rt_sigprocmask, SIG_SETMASK, &before_, nullptr, sizeof before_); }

 private:
  uint64_t before_ = 0;
};

// `how` is SIG_BLOCK or SIG_UNBLOCK.
inline void mask_signal(int how, int number) {
  const uint64_t mask = uint64_t{1} << (number - 1);
  syscall(SYS_rt_sigprocmask, how, &mask, nullptr, sizeof mask);
}

// A lock that passes no hook. If a signal handler may take it, signals must be blocked while it is held.
class Turn {
 public:
  explicit Turn(std::atomic<uint32_t>& word) : word_(word) { take(word); }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { leave(word_); }

  static void take(std::atomic<uint32_t>& word) {
    if (uint32_t expected = free; word.compare_exchange_strong(expected, taken)) return;
    while (word.exchange(awaited) != free) syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, awaited, nullptr);
  }
  static void leave(std::atomic<uint32_t>& word) {
    if (word.exchange(free) == awaited) syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, 1);
  }

 private:
  enum : uint32_t { free, taken, awaited };

  std::atomic<uint32_t>& word_;
};

// These also work between processes. The wait may end early.
inline void wait_while(std::atomic<uint32_t>& word, uint32_t value, uint64_t nanoseconds) {
  const timespec length = {static_cast<time_t>(nanoseconds / 1'000'000'000),
                           static_cast<long>(nanoseconds % 1'000'000'000)};
  syscall(SYS_futex, &word, FUTEX_WAIT, value, &length);
}
inline void wake_all(std::atomic<uint32_t>& word) { syscall(SYS_futex, &word, FUTEX_WAKE, INT32_MAX); }

inline bool on_signal_stack() {
  stack_t stack{};
  return syscall(SYS_sigaltstack, nullptr, &stack) == 0 && (stack.ss_flags & SS_ONSTACK) != 0;
}

}  // namespace timeloom::probe::raw
