// How a probe stands in for a function of the C library, and reaches the one that it hides.
#pragma once

#include <link.h>

#include <atomic>
#include <cerrno>

// Marks what the core shares with the other probes.
#define TIMELOOM_SHARED __attribute__((visibility("default")))

// Defines the symbol `name`. The C++ name differs, so the definition need not match the exception
// specifications and redirections of whichever libc headers are installed.
#define TIMELOOM_HOOK(Result, name, parameters)                 \
  TIMELOOM_SHARED Result hook_##name parameters __asm__(#name); \
  Result hook_##name parameters

// For a function that the oldest supported glibc lacks. It is exported only under the given symbol versions,
// which calls bind to but dlsym does not see, so a program that asks whether it exists gets the true answer.
#define TIMELOOM_NEWER_HOOK(Result, name, parameters)                             \
  TIMELOOM_SHARED Result hook_##name parameters __asm__("timeloom_newer_" #name); \
  Result hook_##name parameters
#define TIMELOOM_NEWER_VERSION(name, version) __asm__(".symver timeloom_newer_" #name ", " #name "@" version)

namespace timeloom::probe {

// As dlsym(RTLD_NEXT), for the library whose dynamic section is `after`. dlsym itself would take a lock,
// might allocate while an allocator is starting up, and would clear the program's dlerror().
TIMELOOM_SHARED void* find_next_symbol(const char* name, const void* after);

template <class Function>
class Next {
 public:
  explicit constexpr Next(const char* name) : name_(name) {}

  template <class... Arguments>
  auto operator()(Arguments... arguments) {
    Function* function = function_.load(std::memory_order_relaxed);
    if (function == nullptr) [[unlikely]] {
      function = find();
    }
    return function(arguments...);
  }

 private:
  __attribute__((noinline, cold)) Function* find() {
    auto* function = reinterpret_cast<Function*>(find_next_symbol(name_, _DYNAMIC));
    function_.store(function, std::memory_order_relaxed);
    return function;
  }

  const char* name_;
  std::atomic<Function*> function_ = nullptr;
};

class KeepErrno {
 public:
  KeepErrno() = default;
  KeepErrno(const KeepErrno&) = delete;
  KeepErrno& operator=(const KeepErrno&) = delete;
  ~KeepErrno() { errno = saved_; }

 private:
  int saved_ = errno;
};

}  // namespace timeloom::probe
