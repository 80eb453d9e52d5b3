// Two chains of small kernels that share nothing take turns on one in-order queue, and the device is half
// empty. With --fixed, each has its own queue.
#include <array>

#include "example.h"

int main(int argc, char** argv) {
  const bool is_fixed = example::is_fixed(argc, argv);
  const example::Device device;
  const std::array buffers = {device.buffer(example::Device::group), device.buffer(example::Device::group)};
  cl_command_queue first = device.queue();
  const std::array queues = {first, is_fixed ? device.queue() : first};
  return example::report([&] {
    for (int step = 0; step < 30; ++step) {
      TIMELOOM_SCOPE("step");
      for (size_t chain = 0; chain < 2; ++chain) {
        device.stir(queues[chain], buffers[chain], 40'000);
        example::check(clFlush(queues[chain]));
      }
    }
    return example::first_value(queues[0], buffers[0]) + example::first_value(queues[1], buffers[1]);
  });
}
