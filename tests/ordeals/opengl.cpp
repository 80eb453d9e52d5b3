#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/gl.h>

#include "module.h"

void step() {
  static EGLDisplay display =
      eglGetPlatformDisplay(EGL_PLATFORM_SURFACELESS_MESA, EGL_DEFAULT_DISPLAY, nullptr);
  static const bool has_started = eglInitialize(display, nullptr, nullptr) == EGL_TRUE;
  require(has_started && eglBindAPI(EGL_OPENGL_API) == EGL_TRUE);
  static EGLContext context = eglCreateContext(display, EGL_NO_CONFIG_KHR, nullptr, nullptr);
  require(eglMakeCurrent(display, nullptr, nullptr, context) == EGL_TRUE);
  glDepthFunc(GL_LESS);
  glFinish();
  require(eglMakeCurrent(display, nullptr, nullptr, nullptr) == EGL_TRUE);
}
