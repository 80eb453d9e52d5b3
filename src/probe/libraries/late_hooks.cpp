#include "probe/libraries/late_hooks.h"

#include <cstring>
#include <span>

#include "probe/core/process.h"
#include "probe/core/raw.h"
#include "probe/core/symbol_table.h"

namespace timeloom::probe {
namespace {

using Segment = ElfW(Phdr);

std::span<const Segment> segments_of(const dl_phdr_info& library) {
  return {library.dlpi_phdr, library.dlpi_phnum};
}

SymbolTable table_of(const dl_phdr_info& library) {
  const std::span<const Segment> segments = segments_of(library);
  const auto dynamic = std::ranges::find(segments, PT_DYNAMIC, &Segment::p_type);
  return {library.dlpi_addr, dynamic != segments.end()
                                 ? reinterpret_cast<const ElfW(Dyn)*>(library.dlpi_addr + dynamic->p_vaddr)
                                 : nullptr};
}

// What the loader has left the page as. -1 if it is none of the library's.
int protection_of(const dl_phdr_info& library, uintptr_t address, uintptr_t page_size) {
  int protection = -1;
  for (const Segment& segment : segments_of(library)) {
    const uintptr_t start = library.dlpi_addr + segment.p_vaddr;
    const uintptr_t end = start + segment.p_memsz;
    if (segment.p_type == PT_GNU_RELRO && address >= (start & -page_size) && address < (end & -page_size)) {
      return PROT_READ;
    }
    if (segment.p_type != PT_LOAD || address < start || address >= end) continue;
    protection = PROT_READ | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                 ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
  }
  return protection;
}

bool store(const dl_phdr_info& library, const ElfW(Addr) & place, ElfW(Addr) value) {
  const auto page_size = static_cast<uintptr_t>(getpagesize());
  const auto address = reinterpret_cast<uintptr_t>(&place);
  const int protection = protection_of(library, address, page_size);
  const auto protect = [&](int to) {
    return syscall(SYS_mprotect, address & -page_size, page_size, to) == 0;
  };
  const bool is_writable = protection >= 0 && (protection & PROT_WRITE) != 0;
  if (protection < 0 || address % sizeof place != 0 || (!is_writable && !protect(protection | PROT_WRITE))) {
    count_loss(wire::Loss::library_not_hooked);
    return false;
  }
  std::atomic_ref(const_cast<ElfW(Addr)&>(place)).store(value, std::memory_order_release);
  if (!is_writable) protect(protection);
  return true;
}

// Points the references of another library that lead into the hooked one at what its table now gives.
int rebind(dl_phdr_info* user, size_t /*size*/, void* opaque) {
  const auto& hooked = *static_cast<const dl_phdr_info*>(opaque);
  if (user->dlpi_phdr == hooked.dlpi_phdr) return 0;
  const SymbolTable theirs = table_of(hooked);
  const SymbolTable own = table_of(*user);
  const auto page_size = static_cast<uintptr_t>(getpagesize());
  for (const std::span<const ElfW(Rela)> relocations : own.relocations()) {
    for (const ElfW(Rela) & relocation : relocations) {
      const auto index = static_cast<uint32_t>(ELF64_R_SYM(relocation.r_info));
      const uintptr_t address = user->dlpi_addr + relocation.r_offset;
      if (index == 0 || relocation.r_addend != 0 || address % sizeof(ElfW(Addr)) != 0) continue;
      const ElfW(Sym)& symbol = own.symbol(index);
      if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC && ELF64_ST_TYPE(symbol.st_info) != STT_NOTYPE) continue;
      const ElfW(Addr)& bound = *reinterpret_cast<const ElfW(Addr)*>(address);
      if (protection_of(hooked, bound, page_size) < 0) continue;
      const auto now = reinterpret_cast<ElfW(Addr)>(theirs.find(own.name_of(symbol)));
      if (now != 0 && protection_of(hooked, now, page_size) < 0) store(*user, bound, now);
    }
  }
  return 0;
}

int hook(dl_phdr_info* library, size_t /*size*/, void* opaque) {
  auto& loads_seen = *static_cast<unsigned long long*>(opaque);
  // The program itself comes first.
  if (library->dlpi_name[0] == '\0') {
    return std::exchange(loads_seen, library->dlpi_adds) == library->dlpi_adds;
  }
  const char* slash = std::strrchr(library->dlpi_name, '/');
  if (!late_hooks.wants(slash != nullptr ? slash + 1 : library->dlpi_name)) return 0;

  const SymbolTable table = table_of(*library);
  bool is_changed = false;
  for (uint32_t index = 1, count = table.count(); index < count; ++index) {
    const ElfW(Sym)& symbol = table.symbol(index);
    if (symbol.st_shndx == SHN_UNDEF || ELF64_ST_TYPE(symbol.st_info) != STT_FUNC) continue;
    const uintptr_t function = library->dlpi_addr + symbol.st_value;
    const auto wrapper = reinterpret_cast<uintptr_t>(
        late_hooks.wrap(table.name_of(symbol), reinterpret_cast<void*>(function)));
    if (wrapper == function) continue;
    if (!store(*library, symbol.st_value, wrapper - library->dlpi_addr)) break;
    is_changed = true;
  }
  if (is_changed) dl_iterate_phdr(rebind, library);
  return 0;
}

// The walk holds a lock of the loader's, so only one thread is ever in it.
__attribute__((constructor)) void hook_new_libraries() {
  static constinit unsigned long long loads_seen = 0;
  const KeepErrno keep;
  if (is_recording()) dl_iterate_phdr(hook, &loads_seen);
}

}  // namespace

// The start-up code that compilers put into every library calls this, if there is one, before the library's
// constructors. LD_AUDIT would tell us too, but it leaves too little static TLS for some programs to start,
// and a hook on dlopen would change where that looks for libraries.
TIMELOOM_HOOK(void, __gmon_start__, ()) { hook_new_libraries(); }

}  // namespace timeloom::probe
