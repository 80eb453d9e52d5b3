// Wraps the functions of the OpenGL libraries as they load, and those that GetProcAddress hands out.
#include <bit>

#include "probe/hooks/late_hooks.h"
#include "probe/opengl/calls.h"
#include "probe/opengl/context.h"
#include "probe/portable/untyped.h"

namespace timeloom::opengl {
namespace {

using portable::Api;
using probe::ThunkFrame;
using wire::portable::Mark;

constinit portable::UntypedCalls calls;
constinit portable::HandleMap<Context*, 6> contexts;
// The ticket of the work before each.
constinit portable::HandleMap<uint64_t, 8> fences;
// Of GLX and of EGL.
constinit std::array<std::atomic<GetFunction>, 2> get_functions{};

struct ThreadState {
  Context* current;
  // The frame of the call in progress. What the libraries call of each other is their own business.
  const ThunkFrame* outermost;
};
__thread ThreadState thread __attribute__((tls_model("initial-exec")));

struct Notes {
  portable::Call call;
  Meaning meaning;
};

void* wrap(const char* name, void* function) {
  if (!is_of_opengl(name) || probe::is_thunk(function)) return function;
  const Meaning meaning = meaning_of(name);
  if (meaning.kind == Kind::get_function) {
    get_functions[meaning.is_of_egl ? 1 : 0] = reinterpret_cast<GetFunction>(function);
  }
  return calls.wrap(name, function, type_of(meaning.kind), std::bit_cast<uint32_t>(meaning));
}

// Not a vendor's own, such as libGLX_mesa, which is reached only through these.
bool wants(const char* file) {
  const std::string_view name(file, std::strcspn(file, ".-"));
  return (probe::settings.flags & wire::Settings::trace_opengl) != 0 &&
         (name == "libGL" || name == "libOpenGL" || name == "libGLX" || name == "libEGL" ||
          name == "libGLESv2" || name == "libGLESv1_CM");
}

void let_go(Context* context) {
  if (context == nullptr || --context->users > 0) return;
  context->abandon();
  portable::destroy(context);
}

void make_current(uintptr_t handle, bool is_of_egl) {
  Context* context = contexts.find(handle);
  const GetFunction get = get_functions[is_of_egl ? 1 : 0];
  void* memory = context == nullptr && handle != 0 && get != nullptr ? std::malloc(sizeof(Context)) : nullptr;
  if (memory != nullptr) {
    context = new (memory) Context(get);
    if (!contexts.set(handle, context)) --context->users;
  }
  if (context != nullptr) ++context->users;
  let_go(std::exchange(thread.current, context));
}

portable::Label label_of(Mark::Kind kind, const ThunkFrame& frame, size_t place) {
  const auto length = static_cast<int32_t>(frame.arguments[place]);
  const auto* text = reinterpret_cast<const char*>(frame.arguments[place + 1]);
  // The older extension says with 0 that the text ends in a NUL, and the newer one with less.
  const bool has_length = place == 0 ? length > 0 : length >= 0;
  if (text == nullptr) return {Api::opengl, kind, ""};
  return {Api::opengl,
          kind,
          {text, strnlen(text, has_length ? static_cast<size_t>(length) : wire::max_open_text)}};
}

bool is_work(Kind kind) { return kind >= Kind::draw && kind <= Kind::begin_primitive; }

void before_with_context(Context& context, const ThunkFrame& frame, Notes& notes) {
  const uintptr_t argument = frame.arguments[notes.meaning.argument];
  switch (notes.meaning.kind) {
    case Kind::begin_primitive:
      context.add_work(notes.call, 0);
      return context.set_in_primitive(true);
    case Kind::call_list:
      return context.add_work(notes.call, 0);
    case Kind::draw:
    case Kind::dispatch:
    case Kind::transfer:
      return context.add_work(notes.call,
                              static_cast<size_t>(notes.meaning.kind) - static_cast<size_t>(Kind::draw));
    case Kind::begin_list:
      context.end_batch();
      return context.set_in_list(true);
    case Kind::finish:
    case Kind::swap:
      return notes.call.add_awaited(Api::opengl, context.end_batch());
    case Kind::flush:
    case Kind::create_fence:
      return void(context.end_batch());
    case Kind::wait_on_device:
      context.end_batch();
      return context.wait_for(fences.find(argument));
    case Kind::make_current:
    case Kind::release_context:
    case Kind::destroy_context:
      context.end_batch();
      return notes.meaning.kind == Kind::make_current && contexts.find(argument) == &context
                 ? void()
                 : context.collect();
    case Kind::use_query:
      return context.owns(static_cast<uint32_t>(argument)) ? context.give_up_queries() : void();
    case Kind::delete_queries:
      for (int32_t i = 0; i < static_cast<int32_t>(frame.arguments[0]); ++i) {
        if (context.owns(reinterpret_cast<const uint32_t*>(frame.arguments[1])[i])) context.give_up_queries();
      }
      return;
    default:
      return;
  }
}

void after_with_context(Context& context, ThunkFrame& frame, Meaning meaning) {
  switch (meaning.kind) {
    case Kind::end_primitive:
      return context.set_in_primitive(false);
    case Kind::end_list:
      return context.set_in_list(false);
    case Kind::finish:
    case Kind::wait_on_host:
      return context.collect();
    case Kind::flush:
    case Kind::swap:
      return context.collect_if_due();
    case Kind::create_fence:
      return void(frame.result != 0 && fences.set(frame.result, context.end_batch()));
    case Kind::is_query:
      if (context.owns(static_cast<uint32_t>(frame.arguments[0]))) frame.result = 0;
      return;
    default:
      return;
  }
}

// A group holds neither of its two calls, so that all nest.
void add_label(const ThunkFrame& frame, Meaning meaning) {
  constexpr uint32_t gl_debug_source_third_party = 0x8249;
  constexpr uint32_t gl_debug_type_marker = 0x8268;
  const bool is_marker = meaning.kind == Kind::insert_marker ||
                         (meaning.kind == Kind::insert_message &&
                          static_cast<uint32_t>(frame.arguments[1]) == gl_debug_type_marker);
  if (thread.current == nullptr || (!is_marker && meaning.kind != Kind::push_group)) return;
  // OpenGL refuses a group from any other source than a third party or the application.
  if (meaning.argument == 2 && static_cast<uint32_t>(frame.arguments[0]) - gl_debug_source_third_party > 1) {
    return;
  }
  thread.current->add_label(label_of(is_marker ? Mark::instant : Mark::begin, frame, meaning.argument));
}

__attribute__((noinline)) void before(ThunkFrame& frame, Notes& notes, probe::CallSite& site) {
  const Kind kind = notes.meaning.kind;
  Context* context = thread.current;
  if (kind == Kind::pop_group && context != nullptr) context->add_label({Api::opengl, Mark::end, ""});
  // No program makes these between glBegin and glEnd. So that glBegin has failed, as only glGetError would
  // tell.
  if (context != nullptr && ((is_work(kind) && kind != Kind::call_list) || kind == Kind::swap)) {
    context->set_in_primitive(false);
  }
  const bool is_linked = is_work(kind) ? context != nullptr && context->needs_batch() : waits(kind);
  notes.call.begin(site, is_linked ? portable::new_id() : 0);
  if (context != nullptr) before_with_context(*context, frame, notes);
}

__attribute__((noinline)) void after(ThunkFrame& frame, Notes& notes) {
  const auto [kind, place, is_of_egl, unused] = notes.meaning;
  const uintptr_t argument = frame.arguments[place];
  const auto result = static_cast<int32_t>(frame.result);
  if (thread.current != nullptr) after_with_context(*thread.current, frame, notes.meaning);
  if (kind == Kind::get_function && frame.result != 0 && argument != 0) {
    frame.result = reinterpret_cast<uintptr_t>(
        wrap(reinterpret_cast<const char*>(argument), reinterpret_cast<void*>(frame.result)));
  } else if (kind == Kind::create_context) {
    // One that had this address has gone with its display.
    let_go(contexts.erase(frame.result));
  } else if (kind == Kind::destroy_context) {
    let_go(contexts.erase(argument));
  } else if ((kind == Kind::make_current || kind == Kind::release_context) && result != 0) {
    make_current(kind == Kind::make_current ? argument : 0, is_of_egl);
  } else if (kind == Kind::wait_on_host) {
    notes.call.add_awaited(Api::opengl, fences.find(argument));
  } else if (kind == Kind::delete_fence) {
    fences.erase(argument);
  } else if (kind == Kind::swap && (!is_of_egl || result != 0)) {
    notes.call.presented(Api::opengl, argument);
    if (thread.current != nullptr) thread.current->note_surface(argument);
  } else if (kind == Kind::build) {
    notes.call.set_value(1);
  }
  const int32_t shown = kind == Kind::get_error || kind == Kind::wait_on_host ? result : 0;
  waits(kind) ? notes.call.end_wait(shown) : notes.call.end(shown);
  add_label(frame, notes.meaning);
}

}  // namespace

extern "C" void* timeloom_before_call_(uint32_t index, ThunkFrame& frame) {
  portable::Untyped& called = calls[index];
  // A frame that is not above this one was left by a longjmp or an exception.
  if (thread.outermost > &frame) [[unlikely]] {
    return called.function;
  }
  thread.outermost = &frame;
  auto& notes = frame.make_notes<Notes>();
  notes.meaning = std::bit_cast<Meaning>(called.kind);
  notes.meaning.kind == Kind::plain ? notes.call.begin(called.site, 0) : before(frame, notes, called.site);
  return called.function;
}

extern "C" void timeloom_after_call_(ThunkFrame& frame) {
  if (thread.outermost != &frame) [[unlikely]] {
    return;
  }
  auto& notes = frame.notes<Notes>();
  notes.meaning.kind == Kind::plain || is_work(notes.meaning.kind) ? notes.call.end(0) : after(frame, notes);
  thread.outermost = nullptr;
}

}  // namespace timeloom::opengl

constinit const timeloom::probe::LateHooks timeloom::probe::late_hooks = {opengl::wants, opengl::wrap};
