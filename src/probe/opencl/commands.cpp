#include "probe/opencl/commands.h"

#include "probe/opencl/objects.h"

namespace timeloom::opencl {
namespace {

using record::Work;

// Their sizes.
constinit HandleMap<uint64_t, 8> mappings;

void name_after_kernel(Command& command, cl_kernel kernel) {
  std::array<char, 256> usual;  // NOLINT(*-member-init): filled as far as it is used
  size_t size = 0;
  if (next.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, usual.size(), usual.data(), &size) ==
      CL_SUCCESS) {
    return command.set_name({usual.data(), strnlen(usual.data(), std::min(size, usual.size()))});
  }
  if (next.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, 0, nullptr, &size) != CL_SUCCESS) return;
  auto* whole = static_cast<char*>(std::malloc(size));
  if (whole != nullptr &&
      next.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, size, whole, nullptr) == CL_SUCCESS) {
    command.set_name({whole, strnlen(whole, size)});
  }
  std::free(whole);
}

}  // namespace

Description describe_kernel(cl_kernel kernel, cl_uint dimensions, const size_t* global, const size_t* local) {
  Description description = {Work::kernel, nullptr, kernel};
  for (cl_uint i = 0; i < 3; ++i) {
    description.values[i] = i >= dimensions ? 1 : global != nullptr ? global[i] : 0;
    description.values[3 + i] = local == nullptr && dimensions > 0 ? 0 : i < dimensions ? local[i] : 1;
  }
  return description;
}

Description describe_copy(record::Memory from, record::Memory to, uint64_t bytes, const char* name) {
  // By the host, a buffer and an image, at either end.
  static constexpr std::array names = {"Host-to-Host",   "Host-to-Device",   "Host-to-Array",
                                       "Device-to-Host", "Device-to-Device", "Device-to-Array",
                                       "Array-to-Host",  "Array-to-Device",  "Array-to-Array"};
  const auto place = [](record::Memory memory) {
    return memory == image ? 2U : memory == on_device ? 1U : 0U;
  };
  return {
      Work::copy, name != nullptr ? name : names[3 * place(from) + place(to)], nullptr, {bytes, from, to}};
}

Description describe_map(void* address, uint64_t bytes) {
  if (address != nullptr) mappings.set(address, bytes);
  return describe_copy(on_device, record::pinned, bytes, "Map");
}

Description describe_unmap(void* address) {
  return describe_copy(record::pinned, on_device, mappings.erase(address), "Unmap");
}

Description describe_migration(std::span<const cl_mem> objects, cl_mem_migration_flags flags) {
  uint64_t bytes = 0;
  for (cl_mem object : objects) bytes += info_of<size_t>(next.clGetMemObjectInfo, object, CL_MEM_SIZE);
  return describe_copy(on_device, (flags & CL_MIGRATE_MEM_OBJECT_HOST) != 0 ? record::pinned : on_device,
                       bytes, "Migration");
}

void add_command(Call& call, cl_command_queue handle, const Description& description, const char* function,
                 std::span<const cl_event> awaited, cl_event event, bool is_shared) {
  const wire::Ticks returned = probe::now();
  Queue* queue = find_queue(handle);
  Command* command = queue != nullptr && event != nullptr ? queue->backlog.make_item() : nullptr;
  if (is_shared) note_event(event, call.correlation(), command != nullptr);
  if (command == nullptr) {
    if (!is_shared && event != nullptr) next.clReleaseEvent(event);
    return;
  }
  if (is_shared) next.clRetainEvent(event);
  command->is_work = description.form != Work::marker;
  command->event = event;
  command->is_shared = is_shared;
  command->returned = returned;
  command->work = {.queue = queue->number,
                   .form = description.form,
                   .launched = call.start(),
                   .correlation = call.correlation(),
                   .ticket = call.correlation(),
                   .values = description.values};
  if (description.kernel != nullptr) {
    name_after_kernel(*command, description.kernel);
  } else {
    command->set_name(description.name != nullptr ? description.name : function + std::strlen("clEnqueue"));
  }
  for (cl_event each : awaited) {
    if (const uint64_t ticket = ticket_of(each)) command->awaited.add(ticket);
  }
  queue->last_ticket = call.correlation();
  queue->backlog.add(command);
  // A look takes a lock of the driver's, so it is not made for each command.
  if (queue->backlog.size() % 32 == 0) collect(*queue);
}

}  // namespace timeloom::opencl
