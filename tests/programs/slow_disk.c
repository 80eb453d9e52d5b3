/* Preloaded into the recorder: a write to a .tloom file blocks for as long as the file "stall" exists. */
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t write(int fd, const void* bytes, size_t size) { /* NOLINT(readability-inconsistent-*) */
  char link[64];
  char path[4096] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
  if (readlink(link, path, sizeof path - 1) > 0 && strstr(path, ".tloom") != NULL) {
    while (access("stall", F_OK) == 0) usleep(10000);
  }
  return syscall(SYS_write, fd, bytes, size);
}
