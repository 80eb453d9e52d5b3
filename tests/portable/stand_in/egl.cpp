// An EGL whose OpenGL has little but timer queries. A clear takes 300 microseconds, and its results come only
// with glFinish.
//
// Options: bits (0 for no timestamps), drift, nonsense, uncalibrated, old (no timer queries), and lost (after
// so many timestamps).
#include <EGL/egl.h>
#include <GL/gl.h>
#include <GL/glext.h>

#include <map>
#include <thread>
#include <vector>

#include "odd_clock.h"

namespace stand_in {
namespace {

struct Query {
  uint64_t value = 0;
  bool is_there = false;
};
std::vector<Query> queries(1);
long timestamps = 0;

bool is_lost() { return option("lost") != 0 && static_cast<double>(timestamps) > option("lost"); }

void get_result(GLuint query, GLenum name, uint64_t* value) {
  if (name == GL_QUERY_RESULT_AVAILABLE) {
    *value = queries.at(query).is_there || is_lost() ? 1 : 0;
  } else if (!is_lost()) {
    expect(queries.at(query).is_there, "a result is waited for");
    *value = queries.at(query).value;
  }
}

template <class Function>
std::pair<const std::string, void*> entry(const char* name, Function function) {
  return {name, reinterpret_cast<void*>(+function)};
}

const std::map<std::string, void*> functions = {
    entry("glGetString",
          [](GLenum name) {
            return name == GL_RENDERER  ? "Stand-in"
                   : name != GL_VERSION ? ""
                   : option("old") != 0 ? "2.1"
                                        : "3.3";
          }),
    entry("glGetQueryiv",
          [](GLenum, GLenum, GLint* bits) { *bits = static_cast<GLint>(option("bits", 64)); }),
    entry("glGetInteger64v",
          [](GLenum, uint64_t* value) { *value = option("uncalibrated") != 0 ? 0 : ticks_at(host_now()); }),
    entry("glGenQueries",
          [](GLsizei count, GLuint* names) {
            for (GLsizei i = 0; i < count; ++i) {
              names[i] = static_cast<GLuint>(queries.size());
              queries.emplace_back();
            }
          }),
    entry("glQueryCounter",
          [](GLuint query) {
            expect(option("old") == 0 && option("bits", 64) != 0, "a timestamp where there are none");
            queries.at(query) = {time_of_work(host_now())};
            ++timestamps;
          }),
    entry("glGetQueryObjectui64v", get_result),
    entry("glClear", [] { std::this_thread::sleep_for(std::chrono::microseconds(300)); }),
    entry("glFinish",
          [] {
            for (Query& query : queries) query.is_there = true;
          }),
    entry("glSumOfTheFutureEXT", sum_of_the_future),
    entry("(the others)", [] { return uintptr_t{0}; }),
    {"glNoSuchFunction", nullptr}};

}  // namespace
}  // namespace stand_in

// Their names are given apart, since they ignore the arguments that EGL's header declares.
#define STAND_IN(name, result)                \
  uintptr_t stand_in_##name() __asm__(#name); \
  uintptr_t stand_in_##name() { return result; }

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
STAND_IN(eglGetPlatformDisplay, 0x100)
STAND_IN(eglCreatePbufferSurface, 0x200)
STAND_IN(eglCreateContext, 0x300)
STAND_IN(eglInitialize, EGL_TRUE)
STAND_IN(eglBindAPI, EGL_TRUE)
STAND_IN(eglMakeCurrent, EGL_TRUE)
STAND_IN(eglSwapBuffers, EGL_TRUE)
STAND_IN(eglDestroyContext, EGL_TRUE)
STAND_IN(eglTerminate, EGL_TRUE)

EGLBoolean eglChooseConfig(EGLDisplay /*unused*/, const EGLint* /*unused*/, EGLConfig* /*unused*/,
                           EGLint /*unused*/, EGLint* count) {
  return *count = 1;
}

__eglMustCastToProperFunctionPointerType eglGetProcAddress(const char* name) {
  const auto found = stand_in::functions.find(name);
  return reinterpret_cast<void (*)()>(
      found != stand_in::functions.end() ? found->second : stand_in::functions.at("(the others)"));
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
