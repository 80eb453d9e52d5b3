// The parts of CUPTI's stand-in.
#pragma once

#include <atomic>

#include "stand_in/stand_in.h"

namespace stand_in {

// Null if the real library lacks it.
void* real_function(const char* name);
#define REAL(name) (reinterpret_cast<decltype(&(name))>(real_function(#name)))

// What every call of CUPTI must keep to.
void check_call();

// Whether this thread is inside a callback from which CUPTI may not be flushed.
extern thread_local bool is_in_callback;

struct Buffers {
  std::atomic<CUpti_BuffersCallbackRequestFunc> request = nullptr;
  std::atomic<CUpti_BuffersCallbackCompleteFunc> complete = nullptr;
  std::atomic<size_t> dropped = 0;
};
extern Buffers buffers;

// Its times are on CUPTI's clock by now.
void store(Record record, uint64_t finished_at);
void flush(bool is_forced);

void count_kernel(uint32_t blocks);

}  // namespace stand_in
