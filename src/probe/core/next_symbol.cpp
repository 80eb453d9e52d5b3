// Looks a function up in the dynamic symbol tables of the libraries that were loaded after ours.
#include <sys/auxv.h>

#include <cstdint>

#include "probe/core/hook.h"

namespace timeloom::probe {
namespace {

// strcmp may itself be hooked, by a sanitizer that has not started yet.
bool same_text(const char* a, const char* b) {
  for (; *a == *b; ++a, ++b) {
    if (*a == '\0') return true;
  }
  return false;
}

class SymbolTable {
 public:
  explicit SymbolTable(const link_map& library) : base_(library.l_addr) {
    for (const ElfW(Dyn)* entry = library.l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
      // The loader relocates these in place, except where the section is read-only.
      const uintptr_t address = entry->d_un.d_ptr < base_ ? entry->d_un.d_ptr + base_ : entry->d_un.d_ptr;
      if (entry->d_tag == DT_SYMTAB) symbols_ = reinterpret_cast<const ElfW(Sym)*>(address);
      if (entry->d_tag == DT_STRTAB) strings_ = reinterpret_cast<const char*>(address);
      if (entry->d_tag == DT_VERSYM) versions_ = reinterpret_cast<const uint16_t*>(address);
      if (entry->d_tag == DT_GNU_HASH) gnu_hash_ = reinterpret_cast<const uint32_t*>(address);
      if (entry->d_tag == DT_HASH) old_hash_ = reinterpret_cast<const uint32_t*>(address);
    }
  }

  void* find(const char* name) const {
    if (symbols_ == nullptr || strings_ == nullptr) return nullptr;
    if (gnu_hash_ != nullptr) return find_by_hash(name);
    const uint32_t count = old_hash_ != nullptr ? old_hash_[1] : 0;
    for (uint32_t index = 1; index < count; ++index) {
      if (void* found = match(index, name)) return found;
    }
    return nullptr;
  }

 private:
  void* find_by_hash(const char* name) const {
    uint32_t hash = 5381;
    for (const char* c = name; *c != '\0'; ++c) hash = hash * 33 + static_cast<uint8_t>(*c);
    const uint32_t bucket_count = gnu_hash_[0];
    const uint32_t first_hashed = gnu_hash_[1];
    const uint32_t* buckets = gnu_hash_ + 4 + gnu_hash_[2] * (sizeof(ElfW(Addr)) / 4);
    const uint32_t* chains = buckets + bucket_count;
    if (bucket_count == 0 || buckets[hash % bucket_count] == 0) return nullptr;
    for (uint32_t index = buckets[hash % bucket_count];; ++index) {
      if (void* found = match(index, name)) return found;
      if ((chains[index - first_hashed] & 1) != 0) return nullptr;
    }
  }

  void* match(uint32_t index, const char* name) const {
    constexpr uint16_t not_the_default_version = 0x8000;
    const ElfW(Sym)& symbol = symbols_[index];
    if (symbol.st_shndx == SHN_UNDEF || !same_text(strings_ + symbol.st_name, name)) return nullptr;
    if (versions_ != nullptr && (versions_[index] & not_the_default_version) != 0) return nullptr;
    void* address = reinterpret_cast<void*>(base_ + symbol.st_value);
    if (ELF64_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC) return address;
    return reinterpret_cast<void* (*)(unsigned long)>(address)(getauxval(AT_HWCAP));
  }

  uintptr_t base_;
  const ElfW(Sym) * symbols_ = nullptr;
  const char* strings_ = nullptr;
  const uint16_t* versions_ = nullptr;
  const uint32_t* gnu_hash_ = nullptr;
  const uint32_t* old_hash_ = nullptr;
};

}  // namespace

// The walk stops at libc at the latest, so it never meets a library that dlclose could take away.
void* find_next_symbol(const char* name, const void* after) {
  const link_map* library = _r_debug.r_map;
  while (library != nullptr && library->l_ld != after) library = library->l_next;
  while (library != nullptr && (library = library->l_next) != nullptr) {
    if (void* found = SymbolTable(*library).find(name)) return found;
  }
  return nullptr;
}

}  // namespace timeloom::probe
