#include "probe/hip/work.h"

#include "probe/core/kernel_names.h"

namespace timeloom::hip {
namespace {

constinit probe::KernelNames kernel_names;
std::atomic<uint64_t> boot_minus_monotonic = 0;

// A piece with bad times spoils the whole, which the recorder then counts.
void add_piece(Transfer& transfer, uint64_t start, uint64_t end) {
  gpu::Work& work = transfer.copy.work;
  if (transfer.is_flawed) return;
  transfer.is_flawed = start == 0 || end < start;
  const bool replaces = !std::exchange(transfer.has_pieces, true) || transfer.is_flawed;
  work.start = replaces ? start : std::min(work.start, start);
  work.end = replaces ? end : std::max(work.end, end);
}

void write_kernel(probe::GpuWriter& writer, const Operation& operation, const gpu::Work& work) {
  gpu::Kernel record = {.work = work,
                        .static_shared = std::min(operation.kernel.static_shared, operation.shared),
                        .local_per_thread = operation.scratch,
                        .registers = operation.kernel.registers};
  record.dynamic_shared = operation.shared - record.static_shared;
  for (size_t axis = 0; axis < 3; ++axis) {
    const uint64_t block = std::max(operation.block[axis], 1U);
    record.grid_and_block[axis] = static_cast<uint32_t>((operation.grid[axis] + block - 1) / block);
    record.grid_and_block[3 + axis] = operation.block[axis];
  }
  if (find_name_slot(writer, operation.kernel, record.name_slot)) writer.write(record);
}

}  // namespace

const wire::Name* name_of_symbol(std::string_view symbol) {
  if (symbol.ends_with(".kd")) symbol.remove_suffix(3);
  return probe::register_name(symbol.data(), symbol.size());
}

bool wants_work() {
  if (!is_active.load(std::memory_order_relaxed) || probe::is_resting()) return false;
  // AMD's OpenCL runs on HSA too, and has a probe of its own.
  return open_call.cause.is_of_hip || has_flag(Settings::trace_hsa) || !has_flag(Settings::trace_opencl);
}

uint64_t to_monotonic(uint64_t boot_time) { return boot_time != 0 ? boot_time - boot_minus_monotonic : 0; }

void compare_clocks() {
  // More than two reads take. A smaller change is only the error of reading.
  constexpr uint64_t tolerance = 2000;
  for (int attempt = 0; attempt < 100; ++attempt) {
    const uint64_t before = wire::monotonic_ns();
    const uint64_t boot = boot_ns();
    const uint64_t after = wire::monotonic_ns();
    if (after - before > tolerance) continue;
    const uint64_t difference = boot - (before + after) / 2;
    if (difference - boot_minus_monotonic + tolerance > 2 * tolerance) boot_minus_monotonic = difference;
    return;
  }
}

bool find_name_slot(probe::GpuWriter& writer, const Kernel& kernel, uint16_t& slot) {
  const uint32_t found = kernel_names.slot_of(writer, kernel.name != nullptr ? kernel.name->text() : nullptr);
  slot = static_cast<uint16_t>(found);
  return found != probe::KernelNames::no_slot;
}

void write_operation(const Operation& operation) {
  const Cause& cause = operation.cause;
  gpu::Work work = {to_monotonic(operation.start), to_monotonic(operation.end), operation.queue,
                    cause.correlation};
  const bool is_barrier = operation.kind == Operation::Kind::barrier;
  const bool is_on_stream = cause.stream != gpu::no_id;
  // Bad times are counted once.
  if (is_barrier || (has_flag(Settings::trace_hsa) && work.start != 0 && work.end >= work.start)) {
    write(rocm::Operation{work, operation.kind, operation.bytes});
  }
  if (is_on_stream) work.place = rocm::place_of_stream(cause.device, cause.stream);
  if (cause.transfer != nullptr) {
    if (!is_barrier) add_piece(*cause.transfer, work.start, work.end);
    release(cause.transfer);
  } else if (operation.kind == Operation::Kind::copy) {
    write(gpu::Copy{.work = work,
                    .bytes = operation.bytes,
                    .kind = operation.direction,
                    .source_memory = gpu::Copy::unknown,
                    .destination_memory = gpu::Copy::unknown,
                    .peer = gpu::no_id});
  } else if (probe::GpuRing* own = is_barrier ? nullptr : ring.get()) {
    probe::GpuWriter writer(*own);
    write_kernel(writer, operation, work);
  }
}

void release(Transfer* transfer) {
  if (--transfer->holders != 0) return;
  const probe::KeepErrno keep;
  const gpu::Copy& copy = transfer->copy;
  // With no pieces, the call failed, or was captured into a graph, or the CPU did the copy.
  if (transfer->has_pieces && transfer->is_fill) {
    write(gpu::Fill{copy.work, 0, copy.bytes, transfer->value, copy.destination_memory});
  } else if (transfer->has_pieces) {
    write(copy);
  }
  portable::destroy(transfer);
}

}  // namespace timeloom::hip
