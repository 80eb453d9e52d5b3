#include "probe/vulkan/queues.h"

#include <cstdio>

#include "probe/vulkan/objects.h"

namespace timeloom::vulkan {
namespace {

using record::Work;

// For an escort's fence, which follows work that the program has already waited for.
constexpr uint64_t patience_at_destruction = 200'000'000;

constinit HandleMap<Queue*, 6> queues;

void write_steps(const Execution& execution, Work part) {
  const Script& script = execution.script;
  const auto write_stretch = [&](const Step& step, Work::Form form) {
    const auto& [first, last, counts] = step.stretch;
    part.form = form;
    part.start = execution.values[first];
    part.end = execution.values[last];
    std::ranges::copy(counts, part.values.begin());
    portable::write(part, script.name_of(step));
  };
  if (execution.is_timed()) write_stretch(script.whole, Work::commands);
  for (const Step& step : script.steps) {
    const bool has_time = execution.is_timed() && step.stretch.first != no_stamp;
    if (step.is_secondary) {
      if (has_time) write_stretch(step, Work::secondary);
      if (!has_time && execution.is_timed()) portable::count_untimed(Api::vulkan, Reason::label);
      continue;
    }
    // Where a command buffer has no work, its labels are as good as the queue's own.
    const auto timing = has_time             ? record::Mark::timed
                        : execution.has_work ? record::Mark::untimed
                                             : record::Mark::between;
    portable::write(record::Mark{part.queue, step.api, has_time ? execution.values[step.stretch.first] : 0,
                                 part.ticket, step.color, step.kind, timing},
                    script.name_of(step));
  }
}

void write_submission(const Queue& queue, const Submission& submission) {
  Work whole = {.queue = queue.number,
                .form = Work::submission,
                .launched = submission.launched,
                .correlation = submission.correlation,
                .ticket = submission.ticket};
  for (const Execution* execution : submission.executions) {
    if (execution->has_work && execution->why_untimed) {
      portable::count_untimed(Api::vulkan, *execution->why_untimed);
    }
    if (!execution->is_timed()) continue;
    const Stretch& stretch = execution->script.whole.stretch;
    if (std::exchange(whole.is_timed, 1) == 0) whole.start = execution->values[stretch.first];
    whole.end = execution->values[stretch.last];
    ++whole.values[0];
  }
  List<uint64_t> tickets;
  for (const Awaited& awaited : submission.awaited) {
    const uint64_t ticket = awaited.ticket != 0 ? awaited.ticket : ticket_of(awaited.timeline, awaited.value);
    if (ticket != 0) tickets.add(ticket);
  }
  portable::write_work(whole, "", tickets);
  whole.is_part = 1;
  for (const Execution* execution : submission.executions) write_steps(*execution, whole);
}

void read_clock(Device& device) {
  if (device.get_time == nullptr) return;
  device.clock.read_if_due(device.number, [&device]() -> std::optional<uint64_t> {
    const VkCalibratedTimestampInfoEXT info = {VK_STRUCTURE_TYPE_CALIBRATED_TIMESTAMP_INFO_EXT, nullptr,
                                               VK_TIME_DOMAIN_DEVICE_EXT};
    uint64_t value = 0;
    uint64_t deviation = 0;
    if (device.get_time(device.handle, 1, &info, &value, &deviation) != VK_SUCCESS) return std::nullopt;
    return value;
  });
}

bool finish(const Queue& queue, Submission& submission, std::optional<Reason> final) {
  if (submission.is_void) final = Reason::failed;
  for (Execution* execution : submission.executions) {
    if (!settle(*execution, final)) return false;
  }
  if (!submission.is_work) {
    const Step& step = submission.label.whole;
    portable::write(record::Mark{queue.number, step.api, 0, 0, step.color, step.kind, record::Mark::of_queue},
                    submission.label.name_of(step));
  } else if (!submission.is_void) {
    read_clock(*queue.device);
    write_submission(queue, submission);
  } else {
    portable::count_untimed(Api::vulkan, Reason::failed);
  }
  for (Execution* execution : submission.executions) portable::destroy(execution);
  return true;
}

}  // namespace

Queue* find_queue(const void* handle) { return queues.find(handle); }

void note_queue(Device& device, VkQueue handle, uint32_t family, uint32_t index) {
  const Turn turn(device.lock);
  if (handle == VK_NULL_HANDLE || queues.find(handle) != nullptr || family >= device.families.size()) return;
  auto* queue = portable::make<Queue>();
  if (queue == nullptr || !device.queues.add(queue)) return portable::destroy(queue);
  const VkQueueFlags flags = device.families[family].flags;
  std::array<char, 64> kind{};
  std::snprintf(kind.data(), kind.size(), "%s queue %u.%u",
                (flags & VK_QUEUE_GRAPHICS_BIT) != 0   ? "Graphics"
                : (flags & VK_QUEUE_COMPUTE_BIT) != 0  ? "Compute"
                : (flags & VK_QUEUE_TRANSFER_BIT) != 0 ? "Transfer"
                                                       : "Other",
                family, index);
  queue->device = &device;
  queue->handle = handle;
  queue->family = family;
  queue->number = portable::add_queue(device.number, kind.data());
  queues.set(handle, queue);
  read_clock(device);
}

void label_queue(void* handle, const portable::Label& label) {
  Queue* queue = queues.find(handle);
  if (queue == nullptr) return;
  const Turn turn(queue->device->lock);
  Submission* item = queue->labels.add(label) ? queue->backlog.make_item() : nullptr;
  if (item == nullptr) return;
  item->is_work = false;
  item->label.whole = {false, label.kind, label.api, label.color};
  item->label.set_name(item->label.whole, label.name);
  queue->backlog.add(item);
  queue->backlog.collect([queue](Submission& each) { return finish(*queue, each, std::nullopt); });
}

void name_queue(void* handle, const char* name) {
  if (const Queue* queue = queues.find(handle)) portable::write(record::QueueName{queue->number}, name);
}

uint64_t last_ticket(void* handle) {
  const Queue* queue = queues.find(handle);
  return queue != nullptr ? queue->last_ticket.load() : 0;
}

void set_gate(Execution& execution, Escort* gate) {
  if (gate != nullptr) ++gate->users;
  if (Escort* before = std::exchange(execution.gate, gate)) --before->users;
}

bool settle(Execution& execution, std::optional<Reason> final) {
  if (execution.is_settled) return true;
  Device& device = *execution.queue->device;
  const bool is_certain = execution.gate != nullptr && execution.gate->is_done(device);
  if (execution.gate != nullptr && !is_certain && !final) return false;
  bool is_whole = true;
  execution.values.clear();
  // The last come last, so most looks at work that is not over end at once.
  if (!final && !is_certain && !execution.places.empty()) {
    const auto& [block, count] = execution.places[execution.places.size() - 1];
    if (!Block::is_result(block->results[count - 1])) return false;
  }
  for (const auto& [block, count] : execution.places) {
    for (uint32_t i = 0; i < Block::size && is_whole; ++i) {
      const uint64_t value = i < count ? block->results[i] : 0;
      is_whole = Block::is_result(value) && execution.values.add(value);
    }
  }
  if (!is_whole && !is_certain && !final) return false;
  if (!is_whole && !execution.why_untimed) execution.why_untimed = final.value_or(Reason::unsupported);
  if (execution.source != nullptr) {
    execution.source->latest = nullptr;
  } else {
    for (const Execution::Place& place : execution.places) device.queries.give_back(place.block);
  }
  set_gate(execution, nullptr);
  return execution.is_settled = true;
}

void settle_latest(CommandBuffer& commands) {
  if (commands.latest != nullptr) settle(*commands.latest, Reason::destroyed);
}

void collect(Device& device, std::optional<Reason> final) {
  const Turn turn(device.lock);
  for (Queue* queue : device.queues) {
    queue->backlog.collect([&](Submission& submission) { return finish(*queue, submission, final); });
  }
}

void release_queues(Device& device) {
  for (const Queue* queue : device.queues) {
    for (const Escort* escort : queue->escorts) {
      if (!escort->is_submitted) continue;
      TIMELOOM_NEXT(device, vkWaitForFences)(device.handle, 1, &escort->fence, VK_TRUE,
                                             patience_at_destruction);
    }
  }
  collect(device, Reason::destroyed);
  while (!device.queues.empty()) {
    Queue* queue = device.queues.take_last();
    for (Escort* escort : queue->escorts) {
      TIMELOOM_NEXT(device, vkDestroyFence)(device.handle, escort->fence, nullptr);
      TIMELOOM_NEXT(device, vkDestroyCommandPool)(device.handle, escort->pool, nullptr);
      portable::destroy(escort);
    }
    queue->labels.end_all();
    queues.erase(queue->handle);
    forget_name(portable::key_of(queue->handle));
    portable::write(record::Gone{queue->number});
    portable::destroy(queue);
  }
}

}  // namespace timeloom::vulkan
