// A batch goes to the GPU row by row from ordinary memory. Each copy pays for a call, and for a detour
// through the driver's own buffer. With --fixed the rows are gathered in pinned memory and go in one copy.
//
//   timeloom profile -f -o run ./pageable_copies
//   timeloom stats -r cuda_api_sum,gpumemsum run.tloom
//
// The flaw: thousands of copies of 1 kB, at a small part of the bus's throughput. In cuda_gpu_trace their
// source is Pageable.
#include <vector>

#include "example.cuh"

constexpr int row_count = 10'000;
constexpr int width = 256;
constexpr size_t row_bytes = width * sizeof(int);

__global__ void sum_columns(const int* batch, int* sums) {
  atomicAdd(&sums[threadIdx.x], batch[blockIdx.x * width + threadIdx.x]);
}

int main(int argc, char** argv) {
  const bool is_fixed = wants_cure(argc, argv);
  const std::vector<std::vector<int>> rows(row_count, std::vector<int>(width, 3));
  int* batch = on_device<int>(row_count * width);
  int* sums = on_device<int>(width);
  int* pinned = nullptr;
  if (is_fixed) check(cudaMallocHost(&pinned, row_count * row_bytes));
  run_twice([&] {
    if (is_fixed) {
      for (int i = 0; i < row_count; ++i) std::memcpy(pinned + i * width, rows[i].data(), row_bytes);
      check(cudaMemcpyAsync(batch, pinned, row_count * row_bytes, cudaMemcpyHostToDevice));
    } else {
      for (int i = 0; i < row_count; ++i) {
        check(cudaMemcpy(batch + i * width, rows[i].data(), row_bytes, cudaMemcpyHostToDevice));
      }
    }
    sum_columns<<<row_count, width>>>(batch, sums);
  });
  return verdict(fetch(sums + width - 1) == 2 * 3 * row_count);
}
