#include "probe/portable/output.h"

#include <cstdio>

#include "probe/portable/vulkan_bridge.h"

namespace timeloom::portable {
namespace {

std::atomic<uint64_t> last_id = 0;
std::atomic<uint32_t> last_device = 0;
std::atomic<uint32_t> last_queue = 0;

constinit probe::GpuRing own_ring;
std::atomic<uint64_t> image_of_ring = 0;
Lock making_ring = 0;

}  // namespace

constinit std::atomic<const VulkanBridge*> vulkan_bridge = nullptr;

uint64_t new_id() {
  // CUPTI counts its own from 1, and readers join all of a process.
  const uint64_t base = (probe::settings.flags & wire::Settings::trace_cuda) != 0 ? 1'000'000'000 : 0;
  return base + last_id.fetch_add(1, std::memory_order_relaxed) + 1;
}

probe::GpuRing* ring() {
  if (!probe::is_recording()) return nullptr;
  if (image_of_ring.load(std::memory_order_acquire) != probe::image.id) {
    const probe::KeepErrno keep;
    const Turn turn(making_ring);
    if (image_of_ring != probe::image.id) {
      own_ring.lane = probe::create_process_lane();
      own_ring.turn = 0;
      image_of_ring = probe::image.id;
    }
  }
  if (own_ring.lane == nullptr) probe::count_loss(wire::Loss::no_ring);
  return own_ring.lane != nullptr ? &own_ring : nullptr;
}

uint32_t add_device(record::Device device, const char* model, const char* driver) {
  std::array<char, 1024> text{};
  std::snprintf(text.data(), text.size(), "%.500s\n%.500s", model, driver);
  device.device = ++last_device;
  write(device, text.data());
  return device.device;
}

uint32_t add_queue(uint32_t device, const char* kind) {
  const uint32_t queue = ++last_queue;
  write(record::Queue{queue, device}, kind);
  return queue;
}

void write_work(record::Work work, std::string_view name, std::span<const uint64_t> awaited) {
  work.seen = probe::now();
  work.awaited = awaited.empty() ? 0 : awaited[0];
  write(work, name);
  for (size_t i = 1; i < awaited.size(); ++i) {
    write(record::Wait{work.queue, 0, work.launched, work.correlation, awaited[i]});
  }
}

}  // namespace timeloom::portable
