// Functions that are known only by name, such as those of an extension that is newer than this build.
#pragma once

#include "probe/hooks/thunks.h"
#include "probe/portable/output.h"

namespace timeloom::portable {

struct Untyped {
  void* function;
  probe::CallSite site;
  // For the probe's own use.
  uint32_t kind;
};

// One for each thunk. A probe has one of these, as it has one copy of the thunks.
class UntypedCalls {
 public:
  Untyped& operator[](uint32_t index) { return calls_[index]; }

  // What the program gets in place of `function`. The same name and function always give the same.
  void* wrap(const char* name, void* function, wire::CallType type, uint32_t kind) {
    if (function == nullptr || probe::is_thunk(function) || probe::thunk(0) == nullptr) return function;
    uint64_t key = key_of(function);
    for (const char* c = name; *c != '\0'; ++c) key = (key ^ static_cast<uint8_t>(*c)) * 0x100000001b3;
    const Turn turn(lock_);
    if (const uint32_t known = places_.find(key); known != 0 && calls_[known - 1].function == function) {
      return probe::thunk(known - 1);
    }
    const char* copy = count_ < calls_.size() ? strdup(name) : nullptr;
    if (copy == nullptr) {
      probe::count_loss(wire::Loss::library_not_hooked);
      return function;
    }
    new (&calls_[count_]) Untyped{function, {copy, type}, kind};
    places_.set(key, count_ + 1);
    return probe::thunk(count_++);
  }

 private:
  std::array<Untyped, probe::thunk_count> calls_{};
  HandleMap<uint32_t> places_;
  uint32_t count_ = 0;
  Lock lock_ = 0;
};

}  // namespace timeloom::portable
