#include <fcntl.h>
#include <unistd.h>

#include "cli/commands.h"

int main(int argc, char** argv) {
  // If a standard stream is closed, a file of ours must not get its number, and with it our messages.
  // The target still finds it closed.
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDWR | O_CLOEXEC);
  }
  return timeloom::cli::run({argv + (argc > 0 ? 1 : 0), argv + argc});
}
