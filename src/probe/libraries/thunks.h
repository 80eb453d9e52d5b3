// Wrappers for functions whose signatures we do not know. Each passes on all argument registers and 32 words
// of the stack, and passes back the registers of any result but a long double.
#pragma once

#include <cstdint>

namespace timeloom::probe {

inline constexpr uint32_t thunk_count = 8192;

void* thunk(uint32_t index);
bool is_thunk(const void* address);

struct Forward {
  void* function;
  uintptr_t note;
};

// The user of the thunks defines these. The second gets the note that the first gave.
extern "C" Forward timeloom_before_call_(uint32_t index);
extern "C" void timeloom_after_call_(uintptr_t note);

}  // namespace timeloom::probe
