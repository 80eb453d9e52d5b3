// The program's batches go to the driver as they are, unless a command buffer needs an escort before it: to
// reset queries that are new, or to move away the results of its last run, which is still in flight.
#include "probe/vulkan/submissions.h"

#include "probe/vulkan/objects.h"
#include "probe/vulkan/queues.h"

namespace timeloom::vulkan {
namespace {

// The two forms of a batch.
struct FirstForm {
  using Batch = VkSubmitInfo;
  using Entry = VkCommandBuffer;

  static std::span<const Entry> entries(const Batch& batch) {
    return {batch.pCommandBuffers, batch.commandBufferCount};
  }
  static void set_entries(Batch& batch, const Entry* first, uint32_t count) {
    batch.pCommandBuffers = first;
    batch.commandBufferCount = count;
  }
  static VkCommandBuffer handle_of(Entry entry) { return entry; }
  static Entry entry_for(VkCommandBuffer handle) { return handle; }
  // That has a mask for each command buffer.
  static bool is_fixed(const Batch& batch) {
    return find_in_chain<VkDeviceGroupSubmitInfo>(batch.pNext, VK_STRUCTURE_TYPE_DEVICE_GROUP_SUBMIT_INFO) !=
           nullptr;
  }

  template <class Visit>
  static void each_semaphore(const Batch& batch, bool of_signals, const Visit& visit) {
    VkTimelineSemaphoreSubmitInfo values{};
    if (const auto* given = find_in_chain<VkTimelineSemaphoreSubmitInfo>(
            batch.pNext, VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO)) {
      values = *given;
    }
    const uint32_t value_count =
        of_signals ? values.signalSemaphoreValueCount : values.waitSemaphoreValueCount;
    const uint64_t* value = of_signals ? values.pSignalSemaphoreValues : values.pWaitSemaphoreValues;
    for (uint32_t i = 0; i < (of_signals ? batch.signalSemaphoreCount : batch.waitSemaphoreCount); ++i) {
      visit((of_signals ? batch.pSignalSemaphores : batch.pWaitSemaphores)[i],
            value != nullptr && i < value_count ? value[i] : 0);
    }
  }
};

struct SecondForm {
  using Batch = VkSubmitInfo2;
  using Entry = VkCommandBufferSubmitInfo;

  static std::span<const Entry> entries(const Batch& batch) {
    return {batch.pCommandBufferInfos, batch.commandBufferInfoCount};
  }
  static void set_entries(Batch& batch, const Entry* first, uint32_t count) {
    batch.pCommandBufferInfos = first;
    batch.commandBufferInfoCount = count;
  }
  static VkCommandBuffer handle_of(const Entry& entry) { return entry.commandBuffer; }
  static Entry entry_for(VkCommandBuffer handle) {
    return {VK_STRUCTURE_TYPE_COMMAND_BUFFER_SUBMIT_INFO, nullptr, handle};
  }
  static bool is_fixed(const Batch& /*batch*/) { return false; }

  template <class Visit>
  static void each_semaphore(const Batch& batch, bool of_signals, const Visit& visit) {
    for (const VkSemaphoreSubmitInfo& info :
         of_signals ? std::span(batch.pSignalSemaphoreInfos, batch.signalSemaphoreInfoCount)
                    : std::span(batch.pWaitSemaphoreInfos, batch.waitSemaphoreInfoCount)) {
      visit(info.semaphore, info.value);
    }
  }
};

// One call's use of a queue. All but the driver's own call is under the device's lock.
class Submitter {
 public:
  Submitter(const Traced& call, Queue& queue) : call_(call), queue_(queue), device_(*queue.device) {}

  // Null if there is no room.
  Submission* begin_batch() {
    Submission* submission = queue_.backlog.make_item();
    if (submission == nullptr) return nullptr;
    submission->launched = call_.start();
    submission->correlation = call_.correlation();
    queue_.last_ticket = submission->ticket = portable::new_id();
    queue_.backlog.add(submission);
    return submission;
  }

  // Returns what must run just before it, or null.
  VkCommandBuffer add_commands(Submission* submission, VkCommandBuffer handle) {
    CommandBuffer* commands = command_buffers.find(handle);
    if (commands == nullptr) {
      portable::count_untimed(Api::vulkan, Reason::no_room);
      return VK_NULL_HANDLE;
    }
    before_ = VK_NULL_HANDLE;
    Execution* earlier =
        commands->latest != nullptr && !settle(*commands->latest) ? commands->latest : nullptr;
    const bool is_clear = earlier == nullptr || move_results(*earlier);
    const bool is_reset = reset_queries(commands->recording);
    if (Execution* execution = submission != nullptr ? make_execution(*submission, *commands) : nullptr) {
      if (!is_clear || !is_reset) execution->why_untimed = is_clear ? Reason::no_room : Reason::unsupported;
      if (execution->is_timed()) watch(*execution, *commands, earlier != nullptr);
    }
    if (before_ != VK_NULL_HANDLE) TIMELOOM_NEXT(device_, vkEndCommandBuffer)(before_);
    return before_;
  }

  void submit_alone(VkCommandBuffer commands) const {
    const VkSubmitInfo batch = {
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
    TIMELOOM_NEXT(device_, vkQueueSubmit)(queue_.handle, 1, &batch, VK_NULL_HANDLE);
  }

  // After the driver's call, and not under the lock.
  void finish(bool was_taken) {
    if (escort_ == nullptr && was_taken) return;
    const bool has_fence =
        escort_ != nullptr && was_taken &&
        TIMELOOM_NEXT(device_, vkQueueSubmit)(queue_.handle, 0, nullptr, escort_->fence) == VK_SUCCESS;
    const Turn turn(device_.lock);
    if (escort_ != nullptr) {
      escort_->is_submitted = has_fence;
      // With no fence, we would never know that its command buffers may be used again.
      if (has_fence || !was_taken) --escort_->users;
    }
    if (was_taken) return;
    for (Block* block : reset_) block->needs_reset = true;
    queue_.backlog.collect(
        [this](Submission& each) {
          each.is_void |= each.is_work && each.correlation == call_.correlation();
          return false;
        },
        SIZE_MAX);
  }

 private:
  Execution* make_execution(Submission& submission, const CommandBuffer& commands) const {
    const Recording& recording = commands.recording;
    auto* execution = portable::make<Execution>();
    if (execution == nullptr || !execution->script.steps.append(recording.script().steps) ||
        !execution->script.text.append(recording.script().text) || !submission.executions.add(execution)) {
      portable::count_untimed(Api::vulkan, Reason::no_room);
      portable::destroy(execution);
      return nullptr;
    }
    execution->queue = &queue_;
    execution->is_settled = true;
    execution->has_work = recording.has_work();
    execution->why_untimed = recording.why_untimed();
    execution->script.whole = recording.script().whole;
    execution->script.set_name(execution->script.whole, commands.name());
    return execution;
  }

  void watch(Execution& execution, CommandBuffer& commands, bool follows_another) {
    for (const Run& run : commands.recording.runs()) {
      if (!follows_another) run.results->clear_results();
      if (!execution.places.add({run.results, run.count})) execution.why_untimed = Reason::no_room;
    }
    execution.is_settled = false;
    execution.source = &commands;
    commands.latest = &execution;
    if (follows_another) set_gate(execution, escort_);
  }

  bool reset_queries(const Recording& recording) {
    for (const Run& run : recording.runs()) {
      if (run.queries->needs_reset) {
        if (!open_escort()) return false;
        TIMELOOM_NEXT(device_, vkCmdResetQueryPool)(before_, run.queries->pool, run.queries->first,
                                                    Block::size);
        reset_.add(run.queries);
      }
      // The validation layer forgets that a primary command buffer has reset the queries of a secondary one.
      run.queries->needs_reset = !run.is_saved || (run.is_borrowed && device_.is_validated);
    }
    return true;
  }

  // False if that cannot be done, and the results of both are lost.
  bool move_results(Execution& earlier) {
    List<Block*> spares;
    while (earlier.queue == &queue_ && spares.size() < earlier.places.size() && open_escort()) {
      Block* spare = device_.queries.take(device_);
      if (spare == nullptr || !spares.add(spare)) break;
    }
    if (spares.size() < earlier.places.size()) {
      for (Block* spare : spares) device_.queries.give_back(spare);
      earlier.why_untimed = Reason::unsupported;
      settle(earlier, Reason::unsupported);
      return false;
    }
    constexpr VkAccessFlags transfer = VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
    record_barrier(device_, before_, VK_PIPELINE_STAGE_TRANSFER_BIT, transfer);
    for (size_t i = 0; i < spares.size(); ++i) {
      const Block& from = *std::exchange(earlier.places[i].block, spares[i]);
      spares[i]->clear_results();
      const VkBufferCopy region = {from.offset(), spares[i]->offset(), Block::size * sizeof(uint64_t)};
      TIMELOOM_NEXT(device_, vkCmdCopyBuffer)(before_, from.buffer, spares[i]->buffer, 1, &region);
    }
    record_barrier(device_, before_, VK_PIPELINE_STAGE_TRANSFER_BIT | VK_PIPELINE_STAGE_HOST_BIT,
                   transfer | VK_ACCESS_HOST_READ_BIT);
    std::exchange(earlier.source, nullptr)->latest = nullptr;
    set_gate(earlier, escort_);
    return true;
  }

  Escort* find_escort() const {
    for (Escort* escort : queue_.escorts) {
      if (escort->users > 0 || (escort->is_submitted && !escort->is_done(device_))) continue;
      TIMELOOM_NEXT(device_, vkResetFences)(device_.handle, 1, &escort->fence);
      TIMELOOM_NEXT(device_, vkResetCommandPool)(device_.handle, escort->pool, 0);
      return escort;
    }
    constexpr size_t max_escorts = 1024;
    auto* escort = queue_.escorts.size() < max_escorts ? portable::make<Escort>() : nullptr;
    const VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr, 0,
                                          queue_.family};
    const VkFenceCreateInfo fence = {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    if (escort == nullptr || !queue_.escorts.add(escort)) {
      portable::destroy(escort);
      return nullptr;
    }
    if (TIMELOOM_NEXT(device_, vkCreateCommandPool)(device_.handle, &pool, nullptr, &escort->pool) ==
            VK_SUCCESS &&
        TIMELOOM_NEXT(device_, vkCreateFence)(device_.handle, &fence, nullptr, &escort->fence) ==
            VK_SUCCESS) {
      return escort;
    }
    escort->users = 1;
    return nullptr;
  }

  // Sees to it that `before_` takes commands.
  bool open_escort() {
    if (before_ != VK_NULL_HANDLE) return true;
    if (escort_ == nullptr) {
      escort_ = find_escort();
      if (escort_ == nullptr) return false;
      escort_->used = 0;
      escort_->users = 1;
      escort_->is_submitted = false;
    }
    if (escort_->used == escort_->buffers.size()) {
      const VkCommandBufferAllocateInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr,
                                                escort_->pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
      VkCommandBuffer made = VK_NULL_HANDLE;
      if (TIMELOOM_NEXT(device_, vkAllocateCommandBuffers)(device_.handle, &info, &made) != VK_SUCCESS ||
          device_.set_loader_data(device_.handle, made) != VK_SUCCESS || !escort_->buffers.add(made)) {
        return false;
      }
    }
    const VkCommandBufferBeginInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr,
                                           VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    VkCommandBuffer commands = escort_->buffers[escort_->used++];
    if (TIMELOOM_NEXT(device_, vkBeginCommandBuffer)(commands, &info) == VK_SUCCESS) before_ = commands;
    return before_ != VK_NULL_HANDLE;
  }

  const Traced& call_;
  Queue& queue_;
  Device& device_;
  Escort* escort_ = nullptr;
  VkCommandBuffer before_ = VK_NULL_HANDLE;
  List<Block*> reset_;
};

template <class Form>
void link_semaphores(const typename Form::Batch& batch, Submission* submission) {
  Form::each_semaphore(batch, false, [submission](VkSemaphore semaphore, uint64_t value) {
    const uint64_t ticket = take_ticket(semaphore, value);
    if (submission != nullptr) submission->awaited.add({ticket, semaphore, value});
  });
  Form::each_semaphore(batch, true, [submission](VkSemaphore semaphore, uint64_t value) {
    note_signal(semaphore, value, submission != nullptr ? submission->ticket : 0);
  });
}

template <class Form, class Next>
VkResult submit_as(Traced& call, Next next, VkQueue handle, std::span<const typename Form::Batch> batches,
                   VkFence fence) {
  Queue* queue = find_queue(handle);
  const auto count = static_cast<uint32_t>(batches.size());
  List<typename Form::Batch> changed;
  List<typename Form::Entry> entries;
  // With room for an escort before each, so that nothing can fail or move later.
  bool has_room = queue != nullptr && changed.append(batches);
  for (const auto& batch : batches) {
    has_room = has_room && entries.append(Form::entries(batch)) && entries.append(Form::entries(batch));
  }
  if (!has_room) {
    portable::count_untimed(Api::vulkan, Reason::no_room);
    return next(handle, count, batches.data(), fence);
  }
  entries.clear();
  Submitter submitter(call, *queue);
  List<VkCommandBuffer> apart;
  {
    const Turn turn(call.device().lock);
    for (auto& batch : changed) {
      Submission* submission = submitter.begin_batch();
      link_semaphores<Form>(batch, submission);
      const size_t first = entries.size();
      for (const auto& entry : Form::entries(batch)) {
        if (VkCommandBuffer before = submitter.add_commands(submission, Form::handle_of(entry))) {
          Form::is_fixed(batch) ? apart.add(before) : entries.add(Form::entry_for(before));
        }
        entries.add(entry);
      }
      Form::set_entries(batch, entries.begin() + first, static_cast<uint32_t>(entries.size() - first));
    }
    note_fence(fence, queue->last_ticket);
  }
  for (VkCommandBuffer before : apart) submitter.submit_alone(before);
  const VkResult result = next(handle, count, changed.begin(), fence);
  submitter.finish(result == VK_SUCCESS);
  collect(call.device());
  return result;
}

}  // namespace

VkResult submit(Traced& call, PFN_vkQueueSubmit next, VkQueue queue, uint32_t count,
                const VkSubmitInfo* batches, VkFence fence) {
  return submit_as<FirstForm>(call, next, queue, {batches, count}, fence);
}

VkResult submit2(Traced& call, PFN_vkQueueSubmit2 next, VkQueue queue, uint32_t count,
                 const VkSubmitInfo2* batches, VkFence fence) {
  return submit_as<SecondForm>(call, next, queue, {batches, count}, fence);
}

}  // namespace timeloom::vulkan
