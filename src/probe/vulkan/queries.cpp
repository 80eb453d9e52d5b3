#include "probe/vulkan/queries.h"

#include "probe/vulkan/device.h"

namespace timeloom::vulkan {
namespace {

constexpr uint32_t blocks_in_chunk = 256;
constexpr uint32_t queries_in_chunk = blocks_in_chunk * Block::size;
// Each takes one of the device's allocations, of which there may be only 4,096.
constexpr size_t max_chunks = 256;

// Vulkan promises a coherent one. It is read at each submission, so one that is cached is better.
std::optional<uint32_t> choose_memory(const VkPhysicalDeviceMemoryProperties& memory, uint32_t allowed) {
  constexpr uint32_t needed = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  for (const uint32_t wanted : {needed | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, needed}) {
    for (uint32_t type = 0; type < memory.memoryTypeCount; ++type) {
      if ((allowed >> type & 1) != 0 && (memory.memoryTypes[type].propertyFlags & wanted) == wanted) {
        return type;
      }
    }
  }
  return std::nullopt;
}

}  // namespace

struct Queries::Chunk {
  VkQueryPool pool;
  VkBuffer buffer;
  VkDeviceMemory memory;
  std::array<Block, blocks_in_chunk> blocks;

  // Returns where its results are, or null.
  void* create(Device& device) {
    const VkQueryPoolCreateInfo pool_info = {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                             .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                             .queryCount = queries_in_chunk};
    const VkBufferCreateInfo buffer_info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = queries_in_chunk * sizeof(uint64_t),
        .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    if (TIMELOOM_NEXT(device, vkCreateQueryPool)(device.handle, &pool_info, nullptr, &pool) != VK_SUCCESS ||
        TIMELOOM_NEXT(device, vkCreateBuffer)(device.handle, &buffer_info, nullptr, &buffer) != VK_SUCCESS) {
      return nullptr;
    }
    VkMemoryRequirements needs{};
    TIMELOOM_NEXT(device, vkGetBufferMemoryRequirements)(device.handle, buffer, &needs);
    const std::optional<uint32_t> type = choose_memory(device.memory, needs.memoryTypeBits);
    const VkMemoryAllocateInfo memory_info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, nullptr, needs.size,
                                              type.value_or(0)};
    void* mapped = nullptr;
    const bool is_made =
        type &&
        TIMELOOM_NEXT(device, vkAllocateMemory)(device.handle, &memory_info, nullptr, &memory) ==
            VK_SUCCESS &&
        TIMELOOM_NEXT(device, vkBindBufferMemory)(device.handle, buffer, memory, 0) == VK_SUCCESS &&
        TIMELOOM_NEXT(device, vkMapMemory)(device.handle, memory, 0, VK_WHOLE_SIZE, 0, &mapped) == VK_SUCCESS;
    return is_made ? mapped : nullptr;
  }
};

void Queries::grow(Device& device, List<Block*>& into) {
  if (has_failed_ || chunks_.size() == max_chunks) return;
  auto* chunk = portable::make<Chunk>();
  if (chunk == nullptr || !chunks_.add(chunk)) return portable::destroy(chunk);
  auto* results = static_cast<uint64_t*>(chunk->create(device));
  has_failed_ = results == nullptr;
  for (uint32_t place = blocks_in_chunk; !has_failed_ && place-- > 0;) {
    const uint32_t first = place * Block::size;
    chunk->blocks[place] = {chunk->pool, chunk->buffer, results + first, first, true};
    into.add(&chunk->blocks[place]);
  }
}

Block* Queries::take(Device& device) {
  return pool_.take([&](List<Block*>& into) { grow(device, into); }).value_or(nullptr);
}

void Queries::release(Device& device) {
  pool_.clear();
  while (!chunks_.empty()) {
    Chunk* chunk = chunks_.take_last();
    TIMELOOM_NEXT(device, vkDestroyQueryPool)(device.handle, chunk->pool, nullptr);
    TIMELOOM_NEXT(device, vkDestroyBuffer)(device.handle, chunk->buffer, nullptr);
    TIMELOOM_NEXT(device, vkFreeMemory)(device.handle, chunk->memory, nullptr);
    portable::destroy(chunk);
  }
}

void record_barrier(Device& device, VkCommandBuffer commands, VkPipelineStageFlags stage,
                    VkAccessFlags access) {
  const VkMemoryBarrier barrier = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, nullptr, VK_ACCESS_TRANSFER_WRITE_BIT,
                                   access};
  TIMELOOM_NEXT(device, vkCmdPipelineBarrier)
  (commands, VK_PIPELINE_STAGE_TRANSFER_BIT, stage, 0, 1, &barrier, 0, nullptr, 0, nullptr);
}

}  // namespace timeloom::vulkan
