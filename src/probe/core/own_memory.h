// Reads the program's memory through pointers that may be stale, and with no call that a sanitizer checks.
#pragma once

#include <array>
#include <cerrno>

#include "probe/core/raw.h"

namespace timeloom::probe {

class OwnMemory {
 public:
  static constexpr uint64_t page_size = 4096;

  // The kernel reads the new mask before it finds that there is no such way to apply it. Sets errno.
  static bool is_readable(uint64_t address) {
    return address >= page_size && syscall(SYS_rt_sigprocmask, -1, address & ~uint64_t{7}, nullptr, 8) != 0 &&
           errno == EINVAL;
  }

  bool read(uint64_t address, void* into, size_t size) {
    if (size > 0 && !(has_page(address) && has_page(address + size - 1))) return false;
    const auto* from = reinterpret_cast<const volatile char*>(address);
    for (size_t i = 0; i < size; ++i) static_cast<char*>(into)[i] = from[i];
    return true;
  }

 private:
  bool has_page(uint64_t address) {
    const uint64_t page = address / page_size;
    uint64_t& known = pages_[page % pages_.size()];
    if (known != page + 1 && !is_readable(address)) return false;
    known = page + 1;
    return true;
  }

  std::array<uint64_t, 31> pages_{};
};

}  // namespace timeloom::probe
