// Each batch is copied in and then computed, on one queue, so the copies never overlap the kernels.
// With --fixed, the next batch is copied into a second buffer, on a queue of its own, while this one is
// computed.
#include <array>

#include "example.h"

using example::check;

int main(int argc, char** argv) {
  const bool is_fixed = example::is_fixed(argc, argv);
  constexpr size_t count = 8 << 20;
  constexpr size_t batches = 30;
  const example::Device device;
  const std::vector<cl_uint> input(count + batches, 7);
  const std::array buffers = {device.buffer(count), device.buffer(count)};
  cl_command_queue compute = device.queue();
  cl_command_queue copy = is_fixed ? device.queue() : compute;
  const auto copy_in = [&](size_t batch) {
    check(clEnqueueWriteBuffer(copy, buffers[batch % 2], CL_FALSE, 0, count * sizeof(cl_uint), &input[batch],
                               0, nullptr, nullptr));
    check(clFlush(copy));
  };
  return example::report([&] {
    cl_uint checksum = 0;
    if (is_fixed) copy_in(0);
    for (size_t batch = 0; batch < batches; ++batch) {
      TIMELOOM_SCOPE("batch");
      is_fixed ? check(clFinish(copy)) : copy_in(batch);
      device.stir(compute, buffers[batch % 2], 40'000);
      if (is_fixed && batch + 1 < batches) copy_in(batch + 1);
      checksum += example::first_value(compute, buffers[batch % 2]);
    }
    return checksum;
  });
}
