// What one range costs the thread that makes it. run.py runs this under `timeloom profile`.
#include <benchmark/benchmark.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <timeloom/annotate.h>

#include "floor.h"

namespace {

void floor_range(benchmark::State& state) {
  static bench::FloorRing ring;
  for ([[maybe_unused]] auto step : state) ring.range();
}

void scope(benchmark::State& state) {
  for ([[maybe_unused]] auto step : state) {
    TIMELOOM_SCOPE("an annotated scope");
  }
}

void registered(benchmark::State& state) {
  nvtxDomainHandle_t domain = nvtxDomainCreateA("bench");
  nvtxEventAttributes_t attributes{.version = NVTX_VERSION, .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE};
  attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  attributes.message.registered = nvtxDomainRegisterStringA(domain, "a registered range");
  for ([[maybe_unused]] auto step : state) {
    nvtxDomainRangePushEx(domain, &attributes);
    nvtxDomainRangePop(domain);
  }
}

void push_a(benchmark::State& state) {
  for ([[maybe_unused]] auto step : state) {
    nvtxRangePushA("a range with a plain name");
    nvtxRangePop();
  }
}

void free_lock(benchmark::State& state) {
  // glibc skips the atomic operations of a lock until a second thread has existed.
  pthread_t other{};
  pthread_create(&other, nullptr, [](void*) -> void* { return nullptr; }, nullptr);
  pthread_join(other, nullptr);
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  for ([[maybe_unused]] auto step : state) {
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
  }
}

}  // namespace

BENCHMARK(floor_range);
BENCHMARK(scope);
BENCHMARK(registered);
BENCHMARK(push_a);
BENCHMARK(free_lock);
BENCHMARK_MAIN();
