/* Prints what dlopen, dlsym and dlerror say, which must be the same with and without the profiler. */
#include <dlfcn.h>

#include "common.h"

static void look_up(const char* where, void* handle, const char* name) {
  const int found = dlsym(handle, name) != NULL;
  /* The first use of a hook must not disturb the error. */
  usleep(1);
  const char* error = dlerror();
  printf("%s %s: %d, %s\n", where, name, found, error != NULL ? error : "no error");
}

int main(void) {
  CHECK(dlerror() == NULL);
  void* plugin = dlopen("libplugin.so", RTLD_NOW);
  CHECK(plugin != NULL);
  printf("%d\n", ((int (*)(void))dlsym(plugin, "plugin_answer"))());
  const char* names[] = {"no_such_symbol",
                         "plugin_answer",
                         "read",
                         "pthread_cond_wait",
                         "pthread_cond_clockwait",
                         "execveat",
                         "InitializeInjectionNvtx2",
                         "nvtxRangePushA",
                         "glFinish",
                         "MPI_Init",
                         "__cxa_throw",
                         "_Znwm",
                         "_Unwind_Resume"};
  for (size_t i = 0; i < sizeof names / sizeof *names; ++i) {
    look_up("handle", plugin, names[i]);
    look_up("default", RTLD_DEFAULT, names[i]);
    look_up("next", RTLD_NEXT, names[i]);
  }
  CHECK(((int (*)(int))dlsym(RTLD_NEXT, "close"))(999) == -1);
  CHECK(dlclose(plugin) == 0);
  return 0;
}
