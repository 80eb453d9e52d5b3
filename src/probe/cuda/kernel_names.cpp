#include "probe/cuda/kernel_names.h"

#include <cstdlib>

namespace timeloom::cuda {
namespace {

constexpr uint32_t ways = 4;

struct Slot {
  const char* address;
  // CUPTI may free a name with its module, and put another in its place.
  char* copy;
};

// Guarded by the writer's turn.
std::array<Slot, gpu::name_slots> slots;
uint32_t next_victim = 0;

}  // namespace

uint32_t slot_of_kernel(probe::GpuWriter& writer, const char* name) {
  if (name == nullptr || *name == '\0') name = "(unnamed kernel)";
  const auto hash = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(name) * 0x9e3779b97f4a7c15 >> 32);
  const uint32_t first = hash % (gpu::name_slots / ways) * ways;
  uint32_t place = first;
  while (place < first + ways && slots[place].address != name && slots[place].address != nullptr) ++place;
  if (place == first + ways) place = first + next_victim++ % ways;

  Slot& slot = slots[place];
  if (slot.copy != nullptr && std::strcmp(slot.copy, name) == 0) [[likely]] {
    return place;
  }
  if (!writer.write(gpu::KernelName{place}, {name, strnlen(name, wire::max_open_text)})) return no_slot;
  std::free(slot.copy);
  slot = {name, strdup(name)};
  return place;
}

}  // namespace timeloom::cuda
