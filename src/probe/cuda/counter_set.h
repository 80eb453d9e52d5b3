// Named hardware counters, configured for one chip by CUPTI's host library, which needs no GPU.
#pragma once

#include <span>

#include "probe/cuda/library.h"

#ifdef TIMELOOM_CUPTI_COUNTERS
namespace timeloom::cuda {

// The parameters of a call, with their size set up to `last`. That is the size in the oldest version that has
// the call, which newer ones accept too.
#define TIMELOOM_PARAMETERS(Type, last) \
  Type { offsetof(Type, last) + sizeof(decltype(Type::last)) }

// From malloc, since probes have no vectors.
struct Image {
  uint8_t* bytes = nullptr;
  size_t size = 0;

  // False if there is no memory. The content is zeros.
  bool resize(size_t new_size);
};

struct Chip {
  const char* name = nullptr;
  // Which counters this device has. It may be empty.
  Image availability;
};

CUptiResult start_profiler();
CUptiResult chip_name_of(size_t device, Chip& chip);

CUptiResult open_host(CUpti_ProfilerType type, const Chip& chip, CUpti_Profiler_Host_Object*& host);
void close_host(CUpti_Profiler_Host_Object* host);

class CounterSet {
 public:
  // Replaces what it had. The names must outlive it.
  CUptiResult configure(CUpti_ProfilerType type, const Chip& chip, std::span<const char*> names);
  void release();

  const Image& configuration() const { return configuration_; }
  // How often a kernel must run for all the counters to be read.
  size_t passes() const { return passes_; }
  std::span<const char*> names() const { return names_; }
  const char* unit_of(const char* name) const;

  // One value for each name, from a range or a sample of `data`.
  CUptiResult evaluate(const Image& data, size_t index, double* values) const;

 private:
  CUpti_Profiler_Host_Object* host_ = nullptr;
  std::span<const char*> names_;
  Image configuration_;
  size_t passes_ = 0;
};

}  // namespace timeloom::cuda
#endif
