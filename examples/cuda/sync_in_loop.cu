// A solver that waits for the GPU after each short kernel, so the GPU then waits for the next launch. With
// --fixed it waits once: a stream already runs its kernels in order.
//
//   timeloom profile -f -o run ./sync_in_loop
//   timeloom stats -r cuda_api_sum,gpu_time_sum run.tloom
//
// The flaw: as many calls of cudaDeviceSynchronize as launches, and a GPU that is idle between them.
#include "example.cuh"

constexpr int blocks = 256;
constexpr int threads = 256;
constexpr int steps = 10'000;

__global__ void relax(int* cells) { cells[blockIdx.x * blockDim.x + threadIdx.x] += 1; }

int main(int argc, char** argv) {
  const bool is_fixed = wants_cure(argc, argv);
  int* cells = on_device<int>(blocks * threads);
  run_twice([&] {
    for (int step = 0; step < steps; ++step) {
      relax<<<blocks, threads>>>(cells);
      if (!is_fixed) check(cudaDeviceSynchronize());
    }
  });
  return verdict(fetch(cells + blocks * threads - 1) == 2 * steps);
}
