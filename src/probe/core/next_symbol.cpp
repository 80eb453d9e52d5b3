// Looks a function up in the dynamic symbol tables of the libraries that were loaded after ours.
#include "probe/core/hook.h"
#include "probe/core/symbol_table.h"

namespace timeloom::probe {

// The walk stops at libc at the latest, or is made at start-up, so it never meets a library that dlclose
// could take away.
void* find_next_symbol(const char* name, const void* after) {
  const link_map* library = _r_debug.r_map;
  while (library != nullptr && library->l_ld != after) library = library->l_next;
  while (library != nullptr && (library = library->l_next) != nullptr) {
    if (void* found = SymbolTable(library->l_addr, library->l_ld).find(name)) return found;
  }
  return nullptr;
}

}  // namespace timeloom::probe
