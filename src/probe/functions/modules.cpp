#include "probe/functions/modules.h"

#include <bit>

#include "probe/core/raw.h"
#include "probe/core/symbol_table.h"
#include "probe/hooks/loads.h"

namespace timeloom::probe {
namespace {

constexpr size_t most_modules = 16384;

constinit Module* modules = nullptr;
constinit std::atomic<size_t> module_count = 0;

struct Walk {
  bool has_unloads = false;
  // This library, or one before it, is of the load that is going on. So nothing of it has run.
  bool is_new = false;
  size_t next = 0;
};

uint64_t identity_of(const dl_phdr_info& library) {
  uint64_t hash = library.dlpi_addr;
  const auto mix = [&hash](uint64_t word) { hash = (std::rotl(hash, 23) ^ word) * 0x9e3779b97f4a7c15; };
  for (const char* letter = library.dlpi_name; *letter != '\0'; ++letter) mix(static_cast<uint8_t>(*letter));
  for (const ElfW(Phdr) & segment : segments_of(library)) mix(segment.p_vaddr ^ segment.p_memsz << 32);
  return hash | 1;
}

bool is_rewritten(const dl_phdr_info& library) {
  return std::ranges::any_of(segments_of(library), [&](const ElfW(Phdr) & segment) {
    const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(library.dlpi_addr + segment.p_vaddr);
    return segment.p_type == PT_NOTE && segment.p_memsz > 24 && note->n_type == wire::functions::note_type &&
           same_text(reinterpret_cast<const char*>(note + 1), "Timeloom");
  });
}

// Libraries come in the order of loading, which is mostly that of their places.
Module* find(uint64_t identity, size_t& next) {
  const std::span<Module> all = known_modules();
  for (size_t i = 0; i < all.size(); ++i) {
    Module& module = all[(next + i) % all.size()];
    if (module.identity != identity) continue;
    next = static_cast<size_t>(&module - all.data()) + 1;
    return &module;
  }
  return nullptr;
}

int mark_as_loaded(dl_phdr_info* library, size_t /*size*/, void* opaque) {
  // One that was unloaded may be back at the same address, as its file has it.
  if (Module* module = find(identity_of(*library), static_cast<Walk*>(opaque)->next)) {
    module->is_loaded = is_still_armed(*module);
  }
  return 0;
}

void forget_unloaded() {
  for (Module& module : known_modules()) module.is_loaded = false;
  Walk walk;
  dl_iterate_phdr(mark_as_loaded, &walk);
  for (Module& module : known_modules()) {
    if (module.is_loaded) continue;
    const Module gone = std::exchange(module, {});
    for (const Module::Area& area : {gone.stubs, gone.tables}) {
      if (area.start != nullptr) raw::unmap(area.start, area.size);
    }
  }
}

Module* add(const dl_phdr_info& library, uint64_t identity) {
  if (modules == nullptr) {
    modules = reinterpret_cast<Module*>(raw::map_private(most_modules * sizeof(Module)));
  }
  const size_t place =
      static_cast<size_t>(std::ranges::find(known_modules(), 0, &Module::identity) - known_modules().begin());
  if (modules == nullptr || place == most_modules) return nullptr;
  Module module = {identity, library.dlpi_addr, UINTPTR_MAX};
  for (const ElfW(Phdr) & segment : segments_of(library)) {
    if (segment.p_type != PT_LOAD) continue;
    module.start = std::min(module.start, library.dlpi_addr + segment.p_vaddr);
    module.end = library.dlpi_addr + segment.p_vaddr + segment.p_memsz;
  }
  modules[place] = module;
  module_count = std::max(module_count.load(), place + 1);
  return &modules[place];
}

int look_at(dl_phdr_info* library, size_t /*size*/, void* opaque) {
  static constinit unsigned long long loads_seen = 0;
  static constinit unsigned long long unloads_seen = 0;
  auto& walk = *static_cast<Walk*>(opaque);
  if (walk.next == 0) {
    walk.is_new = loads_seen == 0;
    if (std::exchange(loads_seen, library->dlpi_adds) == library->dlpi_adds) return 1;
    if (std::exchange(unloads_seen, library->dlpi_subs) != library->dlpi_subs) forget_unloaded();
  }
  const uint64_t identity = identity_of(*library);
  if (find(identity, walk.next) != nullptr) return 0;
  Module* module = add(*library, identity);
  walk.next = std::max<size_t>(walk.next, 1);
  const SymbolTable symbols = table_of(*library);
  // Had it been there at an earlier load, it would have called us then.
  walk.is_new = walk.is_new || symbols.imports("__gmon_start__");
  const bool has_compiler_hooks = symbols.imports(wire::functions::compiler_hook);
  if (!has_flag(wire::Settings::patch_functions) && !has_compiler_hooks && !is_rewritten(*library)) return 0;
  if (module == nullptr) {
    count_loss(wire::Loss::module_not_patched);
  } else if (module->start != getauxval(AT_SYSINFO_EHDR)) {
    arm(*module, *library, has_compiler_hooks, !walk.is_new && image.thread_serial.load() > 1);
  }
  return 0;
}

Module* module_of(uint32_t function) {
  const auto found = std::ranges::find_if(known_modules(), [function](const Module& module) {
    return function - module.first_id < module.function_count + module.hooked.size();
  });
  return found != known_modules().end() ? &*found : nullptr;
}

}  // namespace

std::span<Module> known_modules() {
  const size_t count = module_count.load(std::memory_order_acquire);
  return {modules, count};
}

// The walk holds a lock of the loader's, so only one thread is ever in it.
void after_load() {
  Walk walk;
  dl_iterate_phdr(look_at, &walk);
}

void throttle_module_of(uint32_t function) {
  const std::span<const uint32_t> all = throttled_functions();
  Module* module = all.empty() ? nullptr : module_of(function);
  if (module == nullptr) return;
  const auto count = static_cast<uint32_t>(all.size());
  for (uint32_t place = std::atomic_ref(module->throttled).exchange(count); place < count; ++place) {
    const uint32_t index = all[place] - module->first_id;
    if (index >= module->function_count + module->hooked.size()) continue;
    uint64_t& word = index < module->function_count ? module->words()[index]
                                                    : module->hooked[index - module->function_count].word;
    std::atomic_ref(word).store(wire::functions::counted(all[place], place).bits, std::memory_order_relaxed);
  }
}

void switch_off_module_of(uint32_t function) {
  const Module* module = module_of(function);
  if (module == nullptr || module->switches == nullptr) return;
  std::atomic_ref(module->switches->is_on).store(0, std::memory_order_relaxed);
  for (uint64_t& word : std::span(module->words(), module->function_count)) {
    std::atomic_ref(word).store(0, std::memory_order_relaxed);
  }
}

// Unwinders ask this where the rules for an address are. Those that are older walk the loader's list, which
// has no place for stubs.
struct FoundObject {
  uint64_t flags;
  void* start;
  void* end;
  link_map* library;
  void* frame_index;
};

TIMELOOM_NEWER_HOOK(int, _dl_find_object, (void* address, FoundObject* found)) {
  static constinit Next<int(void*, FoundObject*)> next{"_dl_find_object"};
  if (next(address, found) == 0) return 0;
  for (const Module& module : known_modules()) {
    if (!module.stubs.holds(address) || next(reinterpret_cast<void*>(module.start), found) != 0) continue;
    *found = {0, module.stubs.start, module.stubs.start + module.stubs.size, found->library,
              module.frame_index};
    return 0;
  }
  return -1;
}
TIMELOOM_NEWER_VERSION(_dl_find_object, "GLIBC_2.35");

}  // namespace timeloom::probe
