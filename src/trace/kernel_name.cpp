#include "trace/kernel_name.h"

// Else libiberty declares its own, which glibc's does not match.
#define HAVE_DECL_BASENAME 1
#include <demangle.h>

#include <stdexcept>

#include "trace/names.h"

namespace timeloom::trace {
namespace {

// The demangler's stack grows with the name.
constexpr size_t longest_mangled = size_t{16} << 10;

// Not __cxa_demangle, which refuses names of over 1,024 bytes, as those of CUTLASS often are.
std::string demangle(const std::string& mangled, int options) {
  const auto append = [](const char* part, size_t size, void* opaque) {
    auto& text = *static_cast<std::string*>(opaque);
    // A short name can refer to its own parts so often that it would never end.
    if (text.append(part, size).size() > max_string_size) throw std::length_error("too long");
  };
  std::string text;
  try {
    if (cplus_demangle_v3_callback(mangled.c_str(), options | DMGL_NO_RECURSE_LIMIT, append, &text) != 0) {
      return text;
    }
  } catch (const std::length_error&) {
    return "";
  }
  return "";
}

}  // namespace

KernelName demangle_kernel(std::string_view mangled) {
  KernelName name = {std::string(mangled), std::string(mangled), std::string(mangled)};
  if (!mangled.starts_with("_Z") || mangled.size() > longest_mangled) return name;
  if (std::string full = demangle(name.mangled, DMGL_PARAMS | DMGL_ANSI); !full.empty()) {
    name.full = std::move(full);
  }
  // Kernels are never members, so the first template arguments are the kernel's own.
  std::string scoped = demangle(name.mangled, 0);
  scoped.resize(std::min(scoped.find('<'), scoped.size()));
  if (const size_t scope = scoped.rfind("::"); scope != std::string::npos) scoped.erase(0, scope + 2);
  if (!scoped.empty()) name.base = std::move(scoped);
  return name;
}

}  // namespace timeloom::trace
