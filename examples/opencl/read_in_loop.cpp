// A blocking read after each tiny kernel, to look at one number. Host and device wait for each other in turn.
// With --fixed, the reads do not block, and the numbers are looked at when all are there.
#include <numeric>

#include "example.h"

int main(int argc, char** argv) {
  const bool is_fixed = example::is_fixed(argc, argv);
  const example::Device device;
  cl_mem values = device.buffer(example::Device::group);
  cl_command_queue queue = device.queue();
  std::vector<cl_uint> history(5000);
  return example::report([&] {
    for (cl_uint& value : history) {
      TIMELOOM_SCOPE("step");
      device.stir(queue, values, 20);
      example::check(clEnqueueReadBuffer(queue, values, is_fixed ? CL_FALSE : CL_TRUE, 0, sizeof value,
                                         &value, 0, nullptr, nullptr));
    }
    example::check(clFinish(queue));
    return std::accumulate(history.begin(), history.end(), cl_uint{0});
  });
}
