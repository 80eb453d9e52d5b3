#include "probe/opencl/queues.h"

#include "probe/opencl/objects.h"

namespace timeloom::opencl {

cl_icd_dispatch next;

namespace {

constexpr uint64_t reading_interval_ns = 1'000'000;

constinit HandleMap<Queue*, 8> queues;
constinit HandleMap<uint32_t, 4> devices;
std::atomic<Queue*> newest = nullptr;
std::atomic<uint32_t> pid_at_exit = 0;

void collect_at_exit() {
  if (probe::raw::pid() == pid_at_exit && !portable::is_in_call()) collect_all();
}

Queue* take_free_queue() {
  for (Queue* queue = newest; queue != nullptr; queue = queue->older) {
    if (Queue::State state = Queue::free; queue->state.compare_exchange_strong(state, Queue::opening)) {
      return queue;
    }
  }
  auto* queue = portable::make<Queue>();
  if (queue == nullptr) return nullptr;
  queue->older = newest;
  while (!newest.compare_exchange_weak(queue->older, queue)) {
  }
  return queue;
}

bool read_time(const Command& command, cl_profiling_info name, uint64_t& value) {
  return next.clGetEventProfilingInfo(command.event, name, sizeof value, &value, nullptr) == CL_SUCCESS;
}

// The device's clock showed this during the call. Few drivers have clGetDeviceAndHostTimer.
void read_clock(Queue& queue, const Command& command) {
  uint64_t queued = 0;
  if (command.work.start - queue.last_reading < reading_interval_ns ||
      !read_time(command, CL_PROFILING_COMMAND_QUEUED, queued) || queued == 0) {
    return;
  }
  queue.last_reading = command.work.start;
  portable::write(record::Reading{queue.device, queued, command.work.launched, command.returned});
}

bool finish(Queue& queue, Command& command) {
  cl_int status = CL_INVALID_EVENT;
  next.clGetEventInfo(command.event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
  if (status > CL_COMPLETE) return false;
  const bool is_timed = status == CL_COMPLETE &&
                        read_time(command, CL_PROFILING_COMMAND_START, command.work.start) &&
                        read_time(command, CL_PROFILING_COMMAND_END, command.work.end);
  if (is_timed) read_clock(queue, command);
  if (!is_timed && command.is_work) {
    portable::count_untimed(Api::opencl, status == CL_COMPLETE ? Reason::no_timestamps : Reason::failed);
  }
  // Some drivers give a marker no times, and say nothing of it.
  command.work.is_timed = is_timed && (command.is_work || command.work.start != 0) ? 1 : 0;
  portable::write_work(command.work, command.name(), command.awaited);
  if (command.is_shared) let_go_of_event(command.event, command.work.ticket);
  next.clReleaseEvent(command.event);
  return true;
}

void look(Queue& queue, size_t patience) {
  const bool has_looked =
      queue.backlog.collect([&queue](Command& command) { return finish(queue, command); }, patience);
  const uint32_t number = queue.number;
  if (Queue::State state = Queue::released; has_looked && queue.state == state && queue.backlog.size() == 0 &&
                                            queue.state.compare_exchange_strong(state, Queue::free)) {
    portable::write(record::Gone{number});
  }
}

// Out of order, a command that is over may lie behind any number that are not. A look at all is rare enough
// to cost each wait the same however many there are.
size_t patience_for(Queue& queue) {
  constexpr size_t usual = 256;
  if (queue.is_in_order) return 1;
  return ++queue.looks % (queue.backlog.size() / usual + 1) == 0 ? SIZE_MAX : usual;
}

}  // namespace

uint32_t number_of_device(cl_device_id device) {
  if (const uint32_t known = devices.find(device)) return known;
  std::array<char, 512> model{};
  std::array<char, 512> driver{};
  next.clGetDeviceInfo(device, CL_DEVICE_NAME, model.size() - 1, model.data(), nullptr);
  next.clGetDeviceInfo(device, CL_DEVICE_VERSION, driver.size() - 1, driver.data(), nullptr);
  std::array<cl_device_id, 256> siblings{};
  next.clGetDeviceIDs(info_of<cl_platform_id>(next.clGetDeviceInfo, device, CL_DEVICE_PLATFORM),
                      CL_DEVICE_TYPE_ALL, siblings.size(), siblings.data(), nullptr);
  const record::Device facts = {
      .api = Api::opencl,
      .uuid = info_of<std::array<uint8_t, 16>>(next.clGetDeviceInfo, device, CL_DEVICE_UUID_KHR),
      .memory_bytes = info_of<cl_ulong>(next.clGetDeviceInfo, device, CL_DEVICE_GLOBAL_MEM_SIZE),
      .tick_ns = 1,
      .clock_bits = 64,
      .ordinal = static_cast<uint32_t>(std::ranges::find(siblings, device) - siblings.begin())};
  const uint32_t number = portable::add_device(facts, model.data(), driver.data());
  if (device != nullptr) devices.set(device, number);
  return number;
}

Queue* open_queue(cl_command_queue handle) {
  Queue* queue = take_free_queue();
  if (queue == nullptr) return nullptr;
  const auto properties =
      info_of<cl_command_queue_properties>(next.clGetCommandQueueInfo, handle, CL_QUEUE_PROPERTIES);
  queue->is_in_order = (properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE) == 0;
  queue->device =
      number_of_device(info_of<cl_device_id>(next.clGetCommandQueueInfo, handle, CL_QUEUE_DEVICE));
  queue->number = portable::add_queue(queue->device, queue->is_in_order ? "Queue" : "Out-of-order queue");
  queue->references = 1;
  queue->last_ticket = 0;
  queue->last_reading = 0;
  queue->state = queues.set(handle, queue) ? Queue::open : Queue::released;
  // Handlers run in the reverse order, so this comes before the driver's.
  if (pid_at_exit.exchange(probe::raw::pid()) != probe::raw::pid()) std::atexit(collect_at_exit);
  return queue->state == Queue::open ? queue : nullptr;
}

Queue* find_queue(cl_command_queue handle) {
  if (Queue* queue = queues.find(handle)) return queue;
  const bool is_queue = handle != nullptr &&
                        info_of<cl_context>(next.clGetCommandQueueInfo, handle, CL_QUEUE_CONTEXT) != nullptr;
  return is_queue ? open_queue(handle) : nullptr;
}

void retain_queue(cl_command_queue handle) {
  if (Queue* queue = queues.find(handle)) ++queue->references;
}

void release_queue(cl_command_queue handle) {
  Queue* queue = queues.find(handle);
  if (queue == nullptr || --queue->references > 0) return;
  queues.erase(handle);
  queue->state = Queue::released;
}

void collect(Queue& queue) { look(queue, 1); }

void collect_all() {
  for (Queue* queue = newest; queue != nullptr; queue = queue->older) {
    if (queue->state <= Queue::released) look(*queue, patience_for(*queue));
  }
}

}  // namespace timeloom::opencl
