// What the CUDA examples share. Each runs with its flaw, or with --fixed with the cure, and checks its
// result.
#pragma once

#include <cuda_runtime.h>
#include <timeloom/annotate.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>

inline void check(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "CUDA failed: %s. This example needs an NVIDIA GPU.\n", cudaGetErrorString(error));
  std::exit(1);
}

inline bool wants_cure(int argc, char** argv) {
  if (argc == 1 || (argc == 2 && std::strcmp(argv[1], "--fixed") == 0)) return argc == 2;
  std::fprintf(stderr, "Usage: %s [--fixed]\n", argv[0]);
  std::exit(2);
}

// Filled with zeros.
template <class Value>
Value* on_device(size_t count) {
  Value* values = nullptr;
  check(cudaMalloc(&values, count * sizeof(Value)));
  check(cudaMemset(values, 0, count * sizeof(Value)));
  check(cudaDeviceSynchronize());
  return values;
}

template <class Value>
Value fetch(const Value* from_device) {
  Value value{};
  check(cudaMemcpy(&value, from_device, sizeof value, cudaMemcpyDeviceToHost));
  return value;
}

// The first round loads the kernels, so only the second is timed.
template <class Work>
void run_twice(const Work& work) {
  const auto finish = [&work] {
    work();
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
  };
  {
    TIMELOOM_SCOPE("warm up");
    finish();
  }
  TIMELOOM_SCOPE("work");
  const auto start = std::chrono::steady_clock::now();
  finish();
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  std::printf("%.2f ms\n", time.count());
}

// The exit code.
inline int verdict(bool is_right) {
  if (!is_right) std::fprintf(stderr, "The result is wrong.\n");
  return is_right ? 0 : 1;
}
