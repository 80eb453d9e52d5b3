// The programs and libraries of this process that have been looked at, and the switches of those
// instrumented.
#pragma once

#include <span>

#include "probe/core/process.h"
#include "wire/functions.h"

namespace timeloom::probe {

// Its place is reused once it has been unloaded. Other threads read only those whose code they run.
struct Module {
  // Ours.
  struct Area {
    char* start = nullptr;
    size_t size = 0;

    bool holds(const void* address) const {
      return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(start) < size;
    }
  };

  // 0 for a free place.
  uint64_t identity = 0;
  uintptr_t bias = 0;
  uintptr_t start = 0;
  uintptr_t end = 0;
  bool is_loaded = false;

  Area stubs;
  Area tables;
  void* frame_index = nullptr;
  wire::functions::Switches* switches = nullptr;
  std::span<const wire::functions::Patch> patches;
  std::span<wire::functions::Hooked> hooked;
  uint32_t first_id = 0;
  // Those with stubs. The ids of the hooked ones follow, one for each slot.
  uint32_t function_count = 0;
  // How many of the recorder's list it has taken in.
  uint32_t throttled = 0;

  uint64_t* words() const { return reinterpret_cast<uint64_t*>(switches + 1); }
};

std::span<Module> known_modules();

// These two may be called only while the function runs, which shows that its module is still loaded.
void throttle_module_of(uint32_t function);
void switch_off_module_of(uint32_t function);

// Asks the recorder what to do with a library that no thread runs yet, and does it.
// One that `may_be_running` is left alone, which is a loss only if some of its functions were wanted.
void arm(Module& module, const dl_phdr_info& library, bool has_compiler_hooks, bool may_be_running);
bool is_still_armed(const Module& module);

}  // namespace timeloom::probe
