#include "trace/kernel_name.h"

#include <algorithm>

#include "base/demangle.h"

namespace timeloom::trace {

KernelName demangle_kernel(std::string_view mangled) {
  KernelName name = {std::string(mangled), demangle(mangled, Demangled::with_parameters),
                     demangle(mangled, Demangled::name_only)};
  // Kernels are never members, so the first template arguments are the kernel's own.
  name.base.resize(std::min(name.base.find('<'), name.base.size()));
  if (const size_t scope = name.base.rfind("::"); scope != std::string::npos) name.base.erase(0, scope + 2);
  for (std::string* form : {&name.full, &name.base}) {
    if (form->empty()) *form = mangled;
  }
  return name;
}

}  // namespace timeloom::trace
