#include "base/demangle.h"

// Else libiberty declares its own, which glibc's does not match.
#define HAVE_DECL_BASENAME 1
#include <demangle.h>

#include <stdexcept>

namespace timeloom {
namespace {

// The demangler's stack grows with the name.
constexpr size_t longest_mangled = size_t{16} << 10;
// A short name can refer to its own parts so often that it would never end.
constexpr size_t longest_demangled = size_t{1} << 20;

void append(const char* part, size_t size, void* opaque) {
  auto& text = *static_cast<std::string*>(opaque);
  if (text.append(part, size).size() > longest_demangled) throw std::length_error("too long");
}

}  // namespace

// Not __cxa_demangle, which refuses names of over 1,024 bytes, as those of CUTLASS often are.
std::string demangle(std::string_view mangled, Demangled form) {
  if ((!mangled.starts_with("_Z") && !mangled.starts_with("_R")) || mangled.size() > longest_mangled) {
    return "";
  }
  const std::string name(mangled);
  const int options =
      DMGL_NO_RECURSE_LIMIT | (form == Demangled::with_parameters ? DMGL_PARAMS | DMGL_ANSI : 0);
  try {
    // Rust's older names are also valid C++ names, with a hash at the end.
    if (std::string text; rust_demangle_callback(name.c_str(), 0, append, &text) != 0) return text;
    if (std::string text; cplus_demangle_v3_callback(name.c_str(), options, append, &text) != 0) return text;
  } catch (const std::length_error&) {
    return "";
  }
  return "";
}

}  // namespace timeloom
