/* Uses OpenGL through EGL, with no window. With BY_LOOKUP it links neither, and finds the functions as
   loaders do: by dlsym, or with LOOKUP=proc by eglGetProcAddress. GLES=1 makes it OpenGL ES. */
#define GL_GLEXT_PROTOTYPES
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <GL/gl.h>
#include <GL/glext.h>
#include <dlfcn.h>

#include "steps.h"

enum { side = 256 };

#ifdef BY_LOOKUP
static void* find(const char* name) {
  void* egl = dlopen("libEGL.so.1", RTLD_LAZY | RTLD_LOCAL);
  if (egl == NULL) {
    say("no device\n");
    _exit(77);
  }
  if (name[0] == 'e') return dlsym(egl, name);
  if (getenv("LOOKUP") != NULL) return ((void* (*)(const char*))dlsym(egl, "eglGetProcAddress"))(name);
  return dlsym(dlopen(getenv("GLES") != NULL ? "libGLESv2.so.2" : "libOpenGL.so.0", RTLD_NOW | RTLD_LOCAL),
               name);
}
#define GL(name) ((__typeof__(&(name)))find(#name))
#else
#define GL(name) name
#endif

static EGLDisplay display;
static EGLConfig config;
static EGLSurface surface;
static EGLContext context;

static EGLContext create_context(void) {
  const EGLint version[] = {EGL_CONTEXT_MAJOR_VERSION, 3, EGL_NONE};
  EGLContext made =
      GL(eglCreateContext)(display, config, EGL_NO_CONTEXT, getenv("GLES") != NULL ? version : NULL);
  CHECK(made != EGL_NO_CONTEXT);
  return made;
}

static EGLSurface create_surface(void) {
  return GL(eglCreatePbufferSurface)(display, config,
                                     (EGLint[]){EGL_WIDTH, side, EGL_HEIGHT, side, EGL_NONE});
}

/* The first device is a GPU where there is one. */
static EGLDisplay find_display(void) {
  const PFNEGLQUERYDEVICESEXTPROC list =
      (PFNEGLQUERYDEVICESEXTPROC)GL(eglGetProcAddress)("eglQueryDevicesEXT");
  EGLDeviceEXT device = NULL;
  EGLint count = 0;
  if (getenv("ON_GPU") != NULL && list != NULL && list(1, &device, &count) && count == 1) {
    return GL(eglGetPlatformDisplay)(EGL_PLATFORM_DEVICE_EXT, device, NULL);
  }
  return GL(eglGetPlatformDisplay)(EGL_PLATFORM_SURFACELESS_MESA, EGL_DEFAULT_DISPLAY, NULL);
}

static void set_up(void) {
  const int is_es = getenv("GLES") != NULL;
  display = find_display();
  if (!GL(eglInitialize)(display, NULL, NULL)) {
    say("no device\n");
    _exit(77);
  }
  CHECK(GL(eglBindAPI)(is_es ? EGL_OPENGL_ES_API : EGL_OPENGL_API));
  const EGLint wanted[] = {EGL_SURFACE_TYPE,
                           EGL_PBUFFER_BIT,
                           EGL_RENDERABLE_TYPE,
                           is_es ? EGL_OPENGL_ES3_BIT : EGL_OPENGL_BIT,
                           EGL_RED_SIZE,
                           8,
                           EGL_NONE};
  EGLint count = 0;
  CHECK(GL(eglChooseConfig)(display, wanted, &config, 1, &count) && count == 1);
  surface = create_surface();
  context = create_context();
  CHECK(GL(eglMakeCurrent)(display, surface, surface, context));
}

static void tear_down(void) {
  CHECK(GL(glGetError)() == GL_NO_ERROR);
  CHECK(GL(eglMakeCurrent)(display, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT));
  CHECK(GL(eglDestroyContext)(display, context) && GL(eglTerminate)(display));
}

static void paint(long number) {
  GL(glEnable)(GL_SCISSOR_TEST);
  GL(glScissor)((int)(number * 7 % 200), (int)(number * 13 % 200), 50, 40);
  GL(glClearColor)((float)(number % 5) / 4, 0.25F, (float)(number % 3) / 2, 1);
  GL(glClear)(GL_COLOR_BUFFER_BIT);
}

static void step(long number) {
  GL(glPushDebugGroup)(GL_DEBUG_SOURCE_APPLICATION, 1, -1, "outer");
  GL(glPushDebugGroup)(GL_DEBUG_SOURCE_APPLICATION, 2, 5, "inner, and no more");
  paint(2 * number);
  GL(glPopDebugGroup)();
  paint(2 * number + 1);
  GL(glPopDebugGroup)();
  CHECK(GL(eglSwapBuffers)(display, surface));
  GL(glFinish)();
}

static void leave_work_in_flight(void) { paint(0); }

static void print_result(void) {
  static uint32_t pixels[side * side];
  GL(glReadPixels)(0, 0, side, side, GL_RGBA, GL_UNSIGNED_BYTE, pixels);
  print_checksum(pixels, sizeof pixels);
}

static void draw_triangle(float shade) {
  GL(glBegin)(GL_TRIANGLES);
  GL(glColor3f)(shade, 1 - shade, 0.5F);
  GL(glVertex2f)(-shade, -1);
  GL(glVertex2f)(1, -shade);
  GL(glVertex2f)(0, 1);
  GL(glEnd)();
}

static void own_queries(void) {
  /* An old program takes names as it likes. */
  CHECK(!GL(glIsQuery)(32));
  GLuint samples = 0;
  for (GLuint name = 31; name <= 32; ++name) {
    GL(glBeginQuery)(GL_SAMPLES_PASSED, name);
    draw_triangle(0.5F);
    GL(glEndQuery)(GL_SAMPLES_PASSED);
    step(name);
    GL(glGetQueryObjectuiv)(name, GL_QUERY_RESULT, &samples);
    printf("samples %u\n", samples);
  }
  GLuint timer = 0;
  GL(glGenQueries)(1, &timer);
  GL(glBeginQuery)(GL_TIME_ELAPSED, timer);
  step(3);
  GLint current = 0;
  GL(glGetQueryiv)(GL_TIME_ELAPSED, GL_CURRENT_QUERY, &current);
  CHECK(current == (GLint)timer);
  GL(glEndQuery)(GL_TIME_ELAPSED);

  GLuint buffer = 0;
  const uint64_t before[2] = {1234, 5678};
  uint64_t after[2] = {0};
  GL(glGenBuffers)(1, &buffer);
  GL(glBindBuffer)(GL_QUERY_BUFFER, buffer);
  GL(glBufferData)(GL_QUERY_BUFFER, sizeof before, before, GL_DYNAMIC_READ);
  step(4);
  GL(glGetBufferSubData)(GL_QUERY_BUFFER, 0, sizeof after, after);
  CHECK(memcmp(before, after, sizeof before) == 0 && GL(glGetError)() == GL_NO_ERROR);
}

/* All that we could disturb. */
static void undisturbed(void) {
  set_up();
  GL(glClear)(GL_COLOR_BUFFER_BIT);
  GL(glEnable)(0x1234);
  step(0);
  CHECK(GL(glGetError)() == GL_INVALID_ENUM);
  CHECK(GL(glGetError)() == GL_NO_ERROR);
  own_queries();
  GL(glNewList)(1, GL_COMPILE);
  draw_triangle(0.25F);
  GL(glEndList)();
  GL(glNewList)(2, GL_COMPILE);
  GL(glVertex2f)(0, 0);
  GL(glEndList)();
  GL(glCallList)(1);
  GL(glBegin)(GL_POINTS);
  {
    TIMELOOM_SCOPE("in a primitive");
    GL(glCallList)(2);
  }
  GL(glEnd)();
  print_result();
  tear_down();
}

static void* on_other_context(void* unused) {
  CHECK(GL(eglBindAPI)(EGL_OPENGL_API));
  EGLContext own = create_context();
  EGLSurface target = create_surface();
  CHECK(GL(eglMakeCurrent)(display, target, target, own));
  for (long i = 0; i < 4; ++i) {
    paint(i);
    CHECK(GL(eglSwapBuffers)(display, target));
  }
  GL(glFinish)();
  CHECK(GL(eglDestroyContext)(display, own) && GL(eglReleaseThread)());
  return unused;
}

static void contexts(void) {
  set_up();
  const pthread_t other = start_thread(on_other_context, NULL);
  EGLContext second = create_context();
  for (long i = 0; i < 6; ++i) {
    CHECK(GL(eglMakeCurrent)(display, surface, surface, i % 2 == 0 ? second : context));
    step(i);
  }
  pthread_join(other, NULL);
  for (int i = 0; i < 2; ++i) {
    TIMELOOM_SCOPE("one of two ranges");
    paint(i);
  }
  GLsync sync = GL(glFenceSync)(GL_SYNC_GPU_COMMANDS_COMPLETE, 0);
  CHECK(GL(glClientWaitSync)(sync, GL_SYNC_FLUSH_COMMANDS_BIT, UINT64_MAX) != GL_WAIT_FAILED);
  GL(glDeleteSync)(sync);
  print_result();
  tear_down();
}

static void refused(void) {
  set_up();
  GL(glBegin)(99);
  GL(glPushDebugGroup)(GL_DEBUG_SOURCE_API, 1, -1, "refused");
  CHECK(GL(glGetError)() == GL_INVALID_ENUM);
  paint(0);
  for (long i = 0; i < 3; ++i) step(i);
  print_result();
  tear_down();
}

static void again(void) {
  for (int i = 0; i < 2; ++i) {
    set_up();
    for (long number = 0; number < 3; ++number) step(number);
    tear_down();
  }
}

/* It never waits, and never ends. */
static void endless(void) {
  set_up();
  for (long number = 0;; ++number) {
    GL(glPushDebugGroup)(GL_DEBUG_SOURCE_APPLICATION, 1, -1, "frame");
    paint(number);
    GL(glPopDebugGroup)();
    GL(glFlush)();
    sleep_ms(1);
  }
}

static void unknown(void) {
  set_up();
  typedef double (*Sum)(int, int, int, int, int, int, int, int, double);
  const Sum sum = (Sum)GL(eglGetProcAddress)("glSumOfTheFutureEXT");
  CHECK(sum != NULL && sum(0, 1, 2, 3, 4, 5, 6, 7, 0.5) == 28.5);
  CHECK(sum == (Sum)GL(eglGetProcAddress)("glSumOfTheFutureEXT") &&
        GL(eglGetProcAddress)("glNoSuchFunction") == NULL);
  tear_down();
}

/* Prints what each kind of lookup finds, before and after OpenGL is loaded. */
static void lookups(void) {
  const char* names[] = {"glClear",  "glXSwapBuffers", "eglSwapBuffers",      "vkQueueSubmit",
                         "clFinish", "clInitLayer",    "vkd3d_create_device", "glNoSuchFunction"};
  for (int is_loaded = 0; is_loaded < 2; ++is_loaded) {
    void* library = is_loaded ? dlopen("libGL.so.1", RTLD_LAZY | RTLD_GLOBAL) : dlopen(NULL, RTLD_LAZY);
    for (size_t i = 0; i < 3 * COUNT(names); ++i) {
      const void* found = dlsym(i % 3 == 0 ? RTLD_DEFAULT : i % 3 == 1 ? RTLD_NEXT : library, names[i / 3]);
      const char* error = dlerror();
      printf("%s %d %s\n", names[i / 3], found != NULL, error != NULL ? error : "");
    }
  }
}

int main(int argc, char** argv) {
  (void)argc;
  const struct scenario scenarios[] = {{"steps", steps},
                                       {"undisturbed", undisturbed},
                                       {"contexts", contexts},
                                       {"refused", refused},
                                       {"again", again},
                                       {"endless", endless},
                                       {"destroying", tearing_down_early},
                                       {"unknown", unknown},
                                       {"lookups", lookups},
                                       {NULL, NULL}};
  return run_scenario(argv, scenarios);
}
