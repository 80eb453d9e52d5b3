// What has been submitted to each queue, until its times are known and written.
#pragma once

#include "probe/vulkan/command_buffers.h"

namespace timeloom::vulkan {

// Command buffers of our own, which go in among those of one call of the program. Few calls need any.
struct Escort {
  VkCommandPool pool;
  VkFence fence;
  List<VkCommandBuffer> buffers;
  size_t used;
  // Executions that wait for it, and the call while that lasts.
  uint32_t users;
  bool is_submitted;

  bool is_done(Device& device) const {
    return is_submitted && TIMELOOM_NEXT(device, vkGetFenceStatus)(device.handle, fence) == VK_SUCCESS;
  }
};

// One run of a primary command buffer.
struct Execution {
  struct Place {
    Block* block;
    uint32_t count;
  };

  Queue* queue;
  Script script;
  List<Place> places;
  // Null once the places are blocks of its own, to which an escort moves the results.
  CommandBuffer* source;
  // Until this is done, the places may hold the results of an earlier execution.
  Escort* gate;
  bool is_settled;
  bool has_work;
  std::optional<Reason> why_untimed;
  List<uint64_t> values;

  bool is_timed() const { return has_work && !why_untimed; }
};

// A semaphore's signal. That of a timeline may be submitted after the wait for it.
struct Awaited {
  uint64_t ticket;
  VkSemaphore timeline;
  uint64_t value;
};

// A batch of the program's, or else a label of the queue.
struct Submission : portable::Launched {
  wire::Ticks launched;
  uint64_t correlation;
  uint64_t ticket;
  List<Execution*> executions;
  List<Awaited> awaited;
  // The driver did not take it.
  bool is_void;
  Script label;
};

struct Queue {
  Device* device;
  VkQueue handle;
  uint32_t family;
  uint32_t number;
  std::atomic<uint64_t> last_ticket;
  portable::Backlog<Submission> backlog{Api::vulkan};
  portable::Labels labels;
  List<Escort*> escorts;
};

// Null for one that we did not see the program get.
Queue* find_queue(const void* handle);
void note_queue(Device& device, VkQueue handle, uint32_t family, uint32_t index);
void label_queue(void* handle, const portable::Label& label);
void name_queue(void* handle, const char* name);
uint64_t last_ticket(void* handle);

// These three need the device's lock. The first takes its results if they are there, and says whether it has.
// With a reason it gives up on those that are not.
bool settle(Execution& execution, std::optional<Reason> final = std::nullopt);
void settle_latest(CommandBuffer& commands);
void set_gate(Execution& execution, Escort* gate);

// Writes what is over. With a reason, that is everything.
void collect(Device& device, std::optional<Reason> final = std::nullopt);
void release_queues(Device& device);

}  // namespace timeloom::vulkan
