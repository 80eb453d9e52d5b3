// Eight small simulations that have nothing to do with each other. On the default stream they run one after
// another, each on one multiprocessor, while the rest of the GPU stands idle. With --fixed each has a stream.
//
//   timeloom profile -f -o run ./default_stream
//   timeloom stats -r stream_list,cuda_gpu_kern_sum,gpu_time_sum run.tloom
//
// The flaw: one stream, and a Compute time that equals the kernels' total, so none overlapped another.
#include <array>

#include "example.cuh"

constexpr int simulations = 8;
constexpr int particles = 256;
constexpr int steps = 10;
constexpr unsigned moves = 200'000;

__host__ __device__ unsigned wander(unsigned state, unsigned count) {
  for (unsigned i = 0; i < count; ++i) state = (state ^ state >> 15) * 1664525 + 1013904223;
  return state;
}

__global__ void advance(unsigned* states) { states[threadIdx.x] = wander(states[threadIdx.x], moves); }

int main(int argc, char** argv) {
  const bool is_fixed = wants_cure(argc, argv);
  auto* states = on_device<unsigned>(simulations * particles);
  std::array<cudaStream_t, simulations> streams{};
  if (is_fixed) {
    for (cudaStream_t& stream : streams) check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  }
  run_twice([&] {
    for (int step = 0; step < steps; ++step) {
      for (int i = 0; i < simulations; ++i) advance<<<1, particles, 0, streams[i]>>>(states + i * particles);
    }
  });
  return verdict(fetch(states + simulations * particles - 1) == wander(0, 2 * steps * moves));
}
