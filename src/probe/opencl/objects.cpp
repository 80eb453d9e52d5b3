#include "probe/opencl/objects.h"

#include <bit>

namespace timeloom::opencl {
namespace {

// The properties that the program asked for, of a queue that has profiling only because of us. An event may
// outlive its queue's last release, so this stays until another queue has that address.
struct Asked {
  List<cl_queue_properties> array;
};
constinit HandleMap<Asked*, 8> asked_of;

// An event's ticket, whether we hold it, and the program's references.
struct EventFacts {
  uint64_t ticket : 43;
  uint64_t is_held : 1;
  uint64_t references : 20;
};
constinit HandleMap<uint64_t, 14> events;
portable::Lock events_lock = 0;

EventFacts facts_of(cl_event event) { return std::bit_cast<EventFacts>(events.find(event)); }

template <class Change>
void change_event(cl_event event, const Change& change) {
  const portable::Turn turn(events_lock);
  EventFacts facts = facts_of(event);
  if (facts.ticket == 0) return;
  change(facts);
  facts.references == 0 ? void(events.erase(event)) : void(events.set(event, std::bit_cast<uint64_t>(facts)));
}

cl_command_queue adopt(cl_command_queue queue, bool has_more, std::span<const cl_queue_properties> array) {
  if (queue == nullptr) return nullptr;
  portable::destroy(asked_of.erase(queue));
  Asked* asked = has_more ? portable::make<Asked>() : nullptr;
  if (asked != nullptr && (!asked->array.append(array) || !asked_of.set(queue, asked))) {
    portable::destroy(asked);
  }
  open_queue(queue);
  return queue;
}

void CL_CALLBACK note_release(cl_mem /*memory*/, void* opaque) {
  auto* allocation = static_cast<record::Allocation*>(opaque);
  allocation->is_release = 1;
  allocation->time = probe::now();
  allocation->correlation = 0;
  portable::write(*allocation);
  portable::destroy(allocation);
}

}  // namespace

void note_event(cl_event event, uint64_t ticket, bool is_held) {
  EventFacts facts{};
  facts.ticket = ticket & ((uint64_t{1} << 43) - 1);
  facts.is_held = is_held ? 1 : 0;
  facts.references = 1;
  const portable::Turn turn(events_lock);
  events.set(event, std::bit_cast<uint64_t>(facts));
}

void let_go_of_event(cl_event event, uint64_t ticket) {
  change_event(event, [ticket](EventFacts& facts) { facts.is_held &= facts.ticket != ticket ? 1U : 0U; });
}

uint64_t ticket_of(cl_event event) { return facts_of(event).ticket; }

void note_memory(const Call& call, cl_context context, cl_mem memory) {
  std::array<cl_device_id, 256> devices{};
  if (memory == nullptr || next.clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof devices,
                                                 static_cast<void*>(devices.data()), nullptr) != CL_SUCCESS) {
    return;
  }
  const auto flags = info_of<cl_mem_flags>(next.clGetMemObjectInfo, memory, CL_MEM_FLAGS);
  const bool is_buffer =
      info_of<cl_mem_object_type>(next.clGetMemObjectInfo, memory, CL_MEM_TYPE) == CL_MEM_OBJECT_BUFFER;
  const record::Memory kind = (flags & (CL_MEM_ALLOC_HOST_PTR | CL_MEM_USE_HOST_PTR)) != 0 ? record::pinned
                              : is_buffer                                                  ? record::on_device
                                                                                           : record::image;
  const record::Allocation allocation = {number_of_device(devices[0]),
                                         0,
                                         kind,
                                         call.start(),
                                         call.correlation(),
                                         portable::key_of(memory),
                                         info_of<size_t>(next.clGetMemObjectInfo, memory, CL_MEM_SIZE)};
  portable::write(allocation);
  auto* copy = portable::make<record::Allocation>();
  if (copy == nullptr) return;
  *copy = allocation;
  if (next.clSetMemObjectDestructorCallback(memory, note_release, copy) != CL_SUCCESS) {
    portable::destroy(copy);
  }
}

cl_command_queue create_queue(Call& /*call*/, cl_context context, cl_device_id device,
                              cl_command_queue_properties properties, cl_int* error) {
  if ((properties & CL_QUEUE_PROFILING_ENABLE) == 0) {
    if (cl_command_queue queue =
            next.clCreateCommandQueue(context, device, properties | CL_QUEUE_PROFILING_ENABLE, error)) {
      return adopt(queue, true, {});
    }
  }
  return adopt(next.clCreateCommandQueue(context, device, properties, error), false, {});
}

cl_command_queue create_queue_with(Call& /*call*/, cl_context context, cl_device_id device,
                                   const cl_queue_properties* properties, cl_int* error) {
  List<cl_queue_properties> changed;
  cl_queue_properties flags = 0;
  bool has_room = true;
  size_t count = 0;
  for (; properties != nullptr && properties[count] != 0; count += 2) {
    if (properties[count] == CL_QUEUE_PROPERTIES) {
      flags = properties[count + 1];
    } else {
      has_room &= changed.append({properties + count, 2});
    }
  }
  // A queue on the device takes no command of the host's.
  if ((flags & CL_QUEUE_ON_DEVICE) != 0) {
    return next.clCreateCommandQueueWithProperties(context, device, properties, error);
  }
  const std::array<cl_queue_properties, 3> last = {CL_QUEUE_PROPERTIES, flags | CL_QUEUE_PROFILING_ENABLE, 0};
  if ((flags & CL_QUEUE_PROFILING_ENABLE) == 0 && has_room && changed.append(last)) {
    if (cl_command_queue queue =
            next.clCreateCommandQueueWithProperties(context, device, changed.begin(), error)) {
      return adopt(queue, true, {properties, properties != nullptr ? count + 1 : 0});
    }
  }
  return adopt(next.clCreateCommandQueueWithProperties(context, device, properties, error), false, {});
}

cl_int get_queue_info(Call& /*call*/, cl_command_queue queue, cl_command_queue_info name, size_t size,
                      void* value, size_t* size_needed) {
  if (name == CL_QUEUE_REFERENCE_COUNT) collect_all();
  const Asked* asked = asked_of.find(queue);
  if (size_t has = 0; asked != nullptr && name == CL_QUEUE_PROPERTIES_ARRAY &&
                      next.clGetCommandQueueInfo(queue, name, 0, nullptr, &has) == CL_SUCCESS) {
    const size_t bytes = asked->array.size() * sizeof(cl_queue_properties);
    if (value != nullptr && size < bytes) return CL_INVALID_VALUE;
    if (value != nullptr) std::ranges::copy(asked->array, static_cast<cl_queue_properties*>(value));
    if (size_needed != nullptr) *size_needed = bytes;
    return CL_SUCCESS;
  }
  const cl_int result = next.clGetCommandQueueInfo(queue, name, size, value, size_needed);
  if (asked != nullptr && name == CL_QUEUE_PROPERTIES && result == CL_SUCCESS && value != nullptr) {
    *static_cast<cl_command_queue_properties*>(value) &=
        ~cl_command_queue_properties{CL_QUEUE_PROFILING_ENABLE};
  }
  return result;
}

cl_int finish_queue(Call& call, cl_command_queue queue) {
  if (const Queue* known = find_queue(queue)) call.add_awaited(Api::opencl, known->last_ticket);
  const cl_int result = next.clFinish(queue);
  collect_all();
  return result;
}

cl_event create_user_event(Call& /*call*/, cl_context context, cl_int* error) {
  cl_event event = next.clCreateUserEvent(context, error);
  if (event != nullptr) note_event(event, portable::new_id(), false);
  return event;
}

cl_int set_user_event(Call& call, cl_event event, cl_int status) {
  call.set_value(ticket_of(event));
  return next.clSetUserEventStatus(event, status);
}

cl_int retain_event(Call& /*call*/, cl_event event) {
  change_event(event, [](EventFacts& facts) { ++facts.references; });
  return next.clRetainEvent(event);
}

cl_int release_event(Call& /*call*/, cl_event event) {
  change_event(event, [](EventFacts& facts) { --facts.references; });
  return next.clReleaseEvent(event);
}

cl_int wait_for_events(Call& call, cl_uint count, const cl_event* awaited) {
  const cl_int result = next.clWaitForEvents(count, awaited);
  for (cl_event event : std::span(awaited, awaited != nullptr ? count : 0)) {
    call.add_awaited(Api::opencl, ticket_of(event));
  }
  collect_all();
  return result;
}

cl_int get_event_info(Call& /*call*/, cl_event event, cl_event_info name, size_t size, void* value,
                      size_t* size_needed) {
  const cl_int result = next.clGetEventInfo(event, name, size, value, size_needed);
  if (result != CL_SUCCESS || value == nullptr || facts_of(event).is_held == 0) return result;
  if (name == CL_EVENT_REFERENCE_COUNT) --*static_cast<cl_uint*>(value);
  // A program that polls may make no other call.
  if (name == CL_EVENT_COMMAND_EXECUTION_STATUS && *static_cast<cl_int*>(value) <= CL_COMPLETE) collect_all();
  return result;
}

cl_int get_event_times(Call& /*call*/, cl_event event, cl_profiling_info name, size_t size, void* value,
                       size_t* size_needed) {
  if (asked_of.find(info_of<cl_command_queue>(next.clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE)) !=
      nullptr) {
    return CL_PROFILING_INFO_NOT_AVAILABLE;
  }
  return next.clGetEventProfilingInfo(event, name, size, value, size_needed);
}

}  // namespace timeloom::opencl
