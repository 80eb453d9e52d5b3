// PyTorch's operators and modules as ranges. sitecustomize.py loads this, once torch has been imported.
//
// It observes through at::addGlobalCallback, which serves any number of observers on every thread and in
// every build, where emit_nvtx needs CUDA and shuts out torch.profiler. Those few types are declared here as
// ATen/record_function.h has had them since PyTorch 2.0.
#include <array>
#include <cstdlib>
#include <new>

#include "probe/core/ranges.h"

namespace timeloom::probe {
namespace {

// A range of record_function(), which may end on another thread. PyTorch deletes it.
struct Context {
  explicit Context(uint64_t started) : range(started) {}
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  virtual ~Context() = default;
  static void* operator new(size_t size) noexcept { return std::malloc(size); }
  static void operator delete(void* memory) { std::free(memory); }

  uint64_t range;
};

// As a unique_ptr, it is returned through memory.
struct OwnedContext {
  Context* context = nullptr;
  ~OwnedContext() {}  // NOLINT(modernize-use-equals-default)
};

enum Scope : uint8_t { function = 0, backward = 1, script_function = 2, user = 7, scope_count = 10 };

struct Observer {
  OwnedContext (*start)(const void* call);
  void (*end)(const void* call, Context* context);
  double share = 1;
  std::array<bool, scope_count> scopes{};
  std::array<bool, 3> needs{};
};

const char* (*name_of)(const void* call) = nullptr;
constinit wire::Head domain;

void observe_operators(uint64_t (*add)(Observer)) {
  Observer nested = {[](const void* call) {
                       push_text_range(domain, name_of(call));
                       return OwnedContext{};
                     },
                     [](const void*, Context*) { pop_plain_range(domain); }};
  for (const Scope scope : {function, backward, script_function}) nested.scopes[scope] = true;
  add(nested);

  Observer named = {[](const void* call) {
                      Note note;
                      note.set_text(name_of(call));
                      return OwnedContext{new Context(start_range(domain.aux(), note))};
                    },
                    [](const void*, Context* context) {
                      if (context != nullptr) end_range(context->range, {});
                    }};
  named.scopes[user] = true;
  add(named);
}

}  // namespace

// Takes at::addGlobalCallback and at::RecordFunction::name, or nulls for no operators.
extern "C" TIMELOOM_SHARED void timeloom_pytorch_start_(uint64_t (*add)(Observer),
                                                        const char* (*name)(const void*)) {
  domain = domain_head(domain_named(register_name(wire::pytorch_domain)));
  name_of = name;
  if (add != nullptr && name != nullptr) observe_operators(add);
}

extern "C" TIMELOOM_SHARED void timeloom_pytorch_push_(const char* name) { push_text_range(domain, name); }
extern "C" TIMELOOM_SHARED void timeloom_pytorch_pop_() { pop_plain_range(domain); }
extern "C" TIMELOOM_SHARED void timeloom_pytorch_unknown_() { count_loss(wire::Loss::pytorch_unknown); }

}  // namespace timeloom::probe
