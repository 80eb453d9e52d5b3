// Each call of cuBLAS and cuDNN as a range, in a domain of that name. The functions are whichever the loaded
// version exports.
#include <string_view>
#include <utility>

#include "probe/core/ranges.h"
#include "probe/hooks/late_hooks.h"
#include "probe/hooks/thunks.h"

namespace timeloom::probe {
namespace {

struct Family {
  wire::Settings::Flag flag;
  std::string_view prefix;
  const char* domain_name;
};

constexpr std::array<Family, 2> families = {{{wire::Settings::trace_cublas, "cublas", wire::cublas_domain},
                                             {wire::Settings::trace_cudnn, "cudnn", wire::cudnn_domain}}};

struct Hooked {
  void* function;
  const wire::Name* name;
  uint32_t family;
};

std::array<Hooked, thunk_count> hooked;
uint32_t hooked_count = 0;
constinit std::array<wire::Head, families.size()> domains{};
// What a library calls of its own is its own business.
__thread std::array<bool, families.size()> is_inside __attribute__((tls_model("initial-exec")));

bool is_traced(const Family& family) { return (settings.flags & family.flag) != 0; }

// Not the parts of cuDNN, which are reached only through its main library.
bool wants(const char* file) {
  const std::string_view name(file, std::strcspn(file, ".-"));
  return (is_traced(families[0]) && (name == "libcublas" || name == "libcublasLt")) ||
         (is_traced(families[1]) && name == "libcudnn");
}

void* wrap(const char* name, void* function) {
  const std::string_view text = name;
  const auto* family =
      std::ranges::find_if(families, [text](const Family& each) { return text.starts_with(each.prefix); });
  // Programs give the address of a function for the version to dladdr, to learn where the library is.
  if (family == families.end() || is_thunk(function) || text.ends_with("Version")) return function;
  const wire::Name* registered = hooked_count < thunk_count ? register_name(name) : nullptr;
  if (registered == nullptr) {
    count_loss(wire::Loss::library_not_hooked);
    return function;
  }
  const auto place = static_cast<uint32_t>(family - families.begin());
  if (domains[place].bits == 0) {
    domains[place] = domain_head(domain_named(register_name(family->domain_name)));
  }
  hooked[hooked_count] = {function, registered, place};
  return thunk(hooked_count++);
}

}  // namespace

constinit const LateHooks late_hooks = {wants, wrap};

// The note is one more than the family whose range the call opened, or 0.
void* timeloom_before_call_(uint32_t index, ThunkFrame& frame) {
  const Hooked& call = hooked[index];
  const bool is_outermost = !std::exchange(is_inside[call.family], true);
  if (is_outermost) push_plain_range(domains[call.family], call.name);
  frame.make_notes<uint32_t>() = is_outermost ? call.family + 1 : 0;
  return call.function;
}

void timeloom_after_call_(ThunkFrame& frame) {
  const uint32_t note = frame.notes<uint32_t>();
  if (note == 0) return;
  pop_plain_range(domains[note - 1]);
  is_inside[note - 1] = false;
}

}  // namespace timeloom::probe
