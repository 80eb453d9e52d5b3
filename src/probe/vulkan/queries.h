// A device's timestamp queries, in small blocks. Each block also has memory for as many results, which the
// host can read.
#pragma once

#include "probe/portable/late_results.h"
#include "probe/vulkan/dispatch.h"

namespace timeloom::vulkan {

struct Device;

struct Block {
  static constexpr uint32_t size = 16;

  VkQueryPool pool;
  VkBuffer buffer;
  volatile uint64_t* results;
  uint32_t first;
  // Whoever uses queries resets them afterwards, since that cannot be done inside a render pass. So only a
  // new block needs it beforehand.
  bool needs_reset;

  VkDeviceSize offset() const { return VkDeviceSize{first} * sizeof(uint64_t); }

  void clear_results() const { std::fill_n(results, size, UINT64_MAX); }
  // A device may write a result in halves.
  static bool is_result(uint64_t value) {
    return value >> 32 != UINT32_MAX && static_cast<uint32_t>(value) != UINT32_MAX;
  }
};

// All of it needs the device's lock.
class Queries {
 public:
  // Null if there are no more.
  Block* take(Device& device);
  void give_back(Block* block) { pool_.give_back(block); }
  void release(Device& device);

 private:
  struct Chunk;

  void grow(Device& device, List<Block*>& into);

  portable::QueryPool<Block*> pool_;
  List<Chunk*> chunks_;
  bool has_failed_ = false;
};

// Makes earlier transfers visible to `access` in `stage`.
void record_barrier(Device& device, VkCommandBuffer commands, VkPipelineStageFlags stage,
                    VkAccessFlags access);

}  // namespace timeloom::vulkan
