#include "probe/opengl/calls.h"

#include <algorithm>

namespace timeloom::opengl {
namespace {

struct Rule {
  // The start of a name, which covers its suffixes. An array needs no relocation in each process.
  std::array<char, 30> start;
  Kind kind;
  uint8_t argument = 0;
};

// The first that matches counts.
constexpr auto rules = std::to_array<Rule>({
    {{"glDrawBuffer"}, Kind::plain},
    {{"glDraw"}, Kind::draw},
    {{"glMultiDraw"}, Kind::draw},
    {{"glMultiModeDraw"}, Kind::draw},
    {{"glCallList"}, Kind::call_list},
    {{"glRect"}, Kind::draw},
    {{"glBitmap"}, Kind::draw},
    {{"glAccum"}, Kind::draw},
    {{"glEvalMesh"}, Kind::draw},
    {{"glClearColor"}, Kind::plain},
    {{"glClearDepth"}, Kind::plain},
    {{"glClearStencil"}, Kind::plain},
    {{"glClearIndex"}, Kind::plain},
    {{"glClearAccum"}, Kind::plain},
    {{"glClear"}, Kind::draw},
    {{"glDispatchCompute"}, Kind::dispatch},
    {{"glBlit"}, Kind::transfer},
    {{"glCopy"}, Kind::transfer},
    {{"glGenerateMipmap"}, Kind::transfer},
    {{"glGenerateTextureMipmap"}, Kind::transfer},
    {{"glNewList"}, Kind::begin_list},
    {{"glEndList"}, Kind::end_list},
    {{"glReadPixels"}, Kind::finish},
    {{"glReadnPixels"}, Kind::finish},
    {{"glGetTexImage"}, Kind::finish},
    {{"glGetTextureImage"}, Kind::finish},
    {{"glXWaitGL"}, Kind::finish},
    {{"eglWaitGL"}, Kind::finish},
    {{"eglWaitClient"}, Kind::finish},
    {{"eglTerminate"}, Kind::flush},
    {{"glXSwapBuffers"}, Kind::swap, 1},
    {{"eglSwapBuffers"}, Kind::swap, 1},
    {{"glCompileShader"}, Kind::build},
    {{"glLinkProgram"}, Kind::build},
    {{"glProgramBinary"}, Kind::build},
    {{"glCreateShaderProgram"}, Kind::build},
    {{"glGetError"}, Kind::get_error},
    {{"glPushDebugGroup"}, Kind::push_group, 2},
    {{"glPushGroupMarker"}, Kind::push_group, 0},
    {{"glPopDebugGroup"}, Kind::pop_group},
    {{"glPopGroupMarker"}, Kind::pop_group},
    {{"glInsertEventMarker"}, Kind::insert_marker, 0},
    {{"glDebugMessageInsertAMD"}, Kind::plain},
    {{"glDebugMessageInsert"}, Kind::insert_message, 4},
    {{"glFenceSync"}, Kind::create_fence},
    {{"eglCreateSync"}, Kind::create_fence},
    {{"glClientWaitSync"}, Kind::wait_on_host, 0},
    {{"eglClientWaitSyncNV"}, Kind::wait_on_host, 0},
    {{"eglClientWaitSync"}, Kind::wait_on_host, 1},
    {{"glWaitSync"}, Kind::wait_on_device, 0},
    {{"eglWaitSync"}, Kind::wait_on_device, 1},
    {{"glDeleteSync"}, Kind::delete_fence, 0},
    {{"eglDestroySyncNV"}, Kind::delete_fence, 0},
    {{"eglDestroySync"}, Kind::delete_fence, 1},
    {{"glBeginQueryIndexed"}, Kind::use_query, 2},
    {{"glBeginQuery"}, Kind::use_query, 1},
    {{"glQueryCounter"}, Kind::use_query, 0},
    {{"glIsQuery"}, Kind::is_query, 0},
    {{"glDeleteQueries"}, Kind::delete_queries},
    {{"glXGetProcAddress"}, Kind::get_function},
    {{"eglGetProcAddress"}, Kind::get_function},
    {{"glXCreateContext"}, Kind::create_context},
    {{"glXCreateNewContext"}, Kind::create_context},
    {{"eglCreateContext"}, Kind::create_context},
    {{"glXMakeCurrentRead"}, Kind::make_current, 3},
    {{"glXMakeCurrent"}, Kind::make_current, 2},
    {{"glXMakeContextCurrent"}, Kind::make_current, 3},
    {{"eglMakeCurrent"}, Kind::make_current, 3},
    {{"eglReleaseThread"}, Kind::release_context},
    {{"glXDestroyContext"}, Kind::destroy_context, 1},
    {{"eglDestroyContext"}, Kind::destroy_context, 1},
});

// Other names start with these.
constexpr auto whole_names = std::to_array<Rule>({{{"glBegin"}, Kind::begin_primitive},
                                                  {{"glEnd"}, Kind::end_primitive},
                                                  {{"glFlush"}, Kind::flush},
                                                  {{"glFinish"}, Kind::finish}});

}  // namespace

bool is_of_opengl(std::string_view name) {
  const size_t size = name.starts_with("gl") ? 2 : name.starts_with("egl") ? 3 : name.size();
  return size < name.size() && name[size] >= 'A' && name[size] <= 'Z';
}

Meaning meaning_of(std::string_view name) {
  for (const Rule& rule : whole_names) {
    if (name == rule.start.data()) return {rule.kind};
  }
  const auto* rule = std::ranges::find_if(rules, [name](const Rule& each) {
    return each.start[2] == name[2] && name.starts_with(each.start.data());
  });
  return rule != rules.end() ? Meaning{rule->kind, rule->argument, name.starts_with("egl")} : Meaning{};
}

wire::CallType type_of(Kind kind) {
  using namespace wire::portable;
  return call_type(Api::opengl, waits(kind)           ? CallForm::wait
                                : kind == Kind::build ? CallForm::build
                                                      : CallForm::plain);
}

}  // namespace timeloom::opengl
