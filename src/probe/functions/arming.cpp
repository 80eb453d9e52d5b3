// Maps a module's stubs, sets its switches and writes its patches. The recorder has done all the thinking.
#include <fcntl.h>

#include <algorithm>

#include "probe/core/raw.h"
#include "probe/core/recorder_link.h"
#include "probe/functions/calls.h"
#include "probe/functions/modules.h"
#include "probe/hooks/loads.h"

namespace timeloom::probe {
namespace {

using wire::functions::Answer;
using wire::functions::Patch;

constexpr uintptr_t page_size = 4096;

char* reserve_at(uintptr_t address, size_t size) {
  char* got = raw::map(reinterpret_cast<void*>(address), size, MAP_PRIVATE | MAP_ANONYMOUS);
  if (got == nullptr || reinterpret_cast<uintptr_t>(got) == address) return got;
  raw::unmap(got, size);
  return nullptr;
}

// Below the module if that can be, since the heap grows above a program. Otherwise as far above as it can be.
char* reserve_near(const Module& module, const Answer& answer) {
  constexpr int64_t lowest_usable = 1 << 20;
  const auto size = static_cast<int64_t>(answer.stub_bytes);
  const auto bias = static_cast<int64_t>(module.bias);
  const int64_t lowest = std::max(bias + answer.lowest, lowest_usable);
  for (const int64_t top : {static_cast<int64_t>(module.start), bias + answer.highest}) {
    for (int64_t at = top - size; at >= lowest; at -= std::max<int64_t>(size / 4, 1 << 20)) {
      if (char* room = reserve_at(static_cast<uintptr_t>(at) & -page_size, answer.stub_bytes)) return room;
    }
  }
  return nullptr;
}

bool has_bytes(const Module& module, const Patch& patch, const std::array<uint8_t, Patch::longest>& bytes) {
  const auto* code = reinterpret_cast<const volatile uint8_t*>(module.bias + patch.address);
  return std::equal(bytes.begin(), bytes.begin() + patch.size, code);
}

// A debugger's breakpoint, or another tool's patch, may have come first.
bool is_as_planned(const Module& module, const dl_phdr_info& library) {
  return std::ranges::all_of(module.patches, [&](const Patch& patch) {
    const int protection = protection_of(library, module.bias + patch.address + patch.size - 1, page_size);
    return protection >= 0 && (protection & PROT_EXEC) != 0 && has_bytes(module, patch, patch.before);
  });
}

// All or none, since a function with half of its patches could jump into a gate's middle.
bool write_patches(const Module& module, const dl_phdr_info& library) {
  const auto protect = [&](int more) {
    return std::ranges::all_of(segments_of(library), [&](const ElfW(Phdr) & segment) {
      const auto first = std::ranges::lower_bound(module.patches, segment.p_vaddr, {}, &Patch::address);
      const auto last =
          std::ranges::lower_bound(module.patches, segment.p_vaddr + segment.p_memsz, {}, &Patch::address);
      if (segment.p_type != PT_LOAD || first == last) return true;
      const uintptr_t start = (module.bias + first->address) & -page_size;
      return syscall(SYS_mprotect, start, module.bias + last[-1].address + last[-1].size - start,
                     protection_of(library, module.bias + first->address, page_size) | more) == 0;
    });
  };
  const bool is_writable = protect(PROT_WRITE);
  for (const Patch& patch : is_writable ? module.patches : std::span<const Patch>()) {
    std::copy_n(patch.after.begin(), patch.size,
                reinterpret_cast<volatile uint8_t*>(module.bias + patch.address));
  }
  protect(0);
  return is_writable;
}

bool map_answer(Module& module, const Answer& answer, int file) {
  const size_t hooked_bytes = answer.hooked_slots * sizeof(wire::functions::Hooked);
  const size_t size = hooked_bytes + answer.patch_count * sizeof(Patch) + 1;
  const long tables =
      syscall(SYS_mmap, nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, answer.stub_bytes);
  if (tables == -1) return false;
  module.tables = {reinterpret_cast<char*>(tables), size};
  if (answer.stub_bytes > 0 &&
      syscall(SYS_mmap, module.stubs.start + answer.switch_bytes, answer.stub_bytes - answer.switch_bytes,
              PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, file, answer.switch_bytes) == -1) {
    return false;
  }
  module.frame_index = reinterpret_cast<void*>(module.bias + answer.frame_index);
  module.first_id = answer.first_id;
  module.function_count = answer.function_count;
  module.patches = {reinterpret_cast<const Patch*>(module.tables.start + hooked_bytes), answer.patch_count};
  module.hooked = {reinterpret_cast<wire::functions::Hooked*>(module.tables.start), answer.hooked_slots};
  return true;
}

// A rewritten module may be running already, so what a hook needs is set before the words that lead to it.
void switch_on(Module& module, const Answer& answer) {
  module.switches = reinterpret_cast<wire::functions::Switches*>(module.bias + answer.switches);
  set_hooks(*module.switches);
  std::atomic_ref(module.switches->is_on).store(1);
  for (uint32_t i = 0; i < module.function_count; ++i) {
    std::atomic_ref(module.words()[i])
        .store(wire::functions::timed(module.first_id + i).bits, std::memory_order_release);
  }
}

bool try_to_arm(Module& module, const dl_phdr_info& library, wire::Message question, bool may_be_running) {
  const char* path = library.dlpi_name[0] != '\0' ? library.dlpi_name : "/proc/self/exe";
  const raw::Descriptor own(syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC));
  for (Answer answer; own;) {
    const raw::Descriptor file(ask_recorder_for(question, own.get(), answer));
    if (answer.verdict == Answer::nothing) return true;
    if (may_be_running) return false;
    if (answer.verdict == Answer::ready) {
      if (!file || !map_answer(module, answer, file.get()) || !is_as_planned(module, library)) return false;
      if (answer.function_count > 0) switch_on(module, answer);
      return write_patches(module, library);
    }
    if (answer.verdict != Answer::needs_room || module.stubs.start != nullptr) return false;
    module.stubs.start = reserve_near(module, answer);
    if (module.stubs.start == nullptr) return false;
    module.stubs.size = answer.stub_bytes;
    question.address = reinterpret_cast<uintptr_t>(module.stubs.start) - module.bias;
  }
  return false;
}

}  // namespace

void arm(Module& module, const dl_phdr_info& library, bool has_compiler_hooks, bool may_be_running) {
  const raw::SignalsBlocked blocked;
  if (try_to_arm(module, library, {.kind = wire::Message::module, .value = has_compiler_hooks ? 1U : 0U},
                 may_be_running)) {
    return throttle_module_of(module.first_id);
  }
  module.patches = {};
  count_loss(wire::Loss::module_not_patched);
}

bool is_still_armed(const Module& module) {
  if (!module.patches.empty()) return has_bytes(module, module.patches[0], module.patches[0].after);
  return module.switches == nullptr || module.switches->enter != 0;
}

}  // namespace timeloom::probe
