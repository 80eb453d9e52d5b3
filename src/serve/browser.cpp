#include "serve/browser.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <thread>

#include "base/console.h"
#include "base/file.h"
#include "base/format.h"
#include "base/text.h"

namespace timeloom::serve {
namespace {

constexpr const char* file_name = "/open.html";

std::string_view variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

// Returns 0 or an errno. In a session of its own, it outlives a Ctrl-C.
int start(const std::vector<std::string>& command) {
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  for (const int stream : {0, 1, 2}) posix_spawn_file_actions_addopen(&files, stream, "/dev/null", O_RDWR, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t all;
  sigfillset(&all);
  posix_spawnattr_setsigdefault(&attributes, &all);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
  pid_t pid = 0;
  const int code =
      posix_spawnp(&pid, command[0].c_str(), &files, &attributes, c_strings(command).data(), environ);
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
  if (code == 0) std::thread([pid] { waitpid(pid, nullptr, 0); }).detach();
  return code;
}

}  // namespace

Browser::Browser(const std::string& url) {
  const std::string_view chosen = variable("BROWSER");
  if (chosen.empty() && variable("DISPLAY").empty() && variable("WAYLAND_DISPLAY").empty()) return;
  const std::string program(chosen.empty() ? "xdg-open" : split(chosen, ':')[0]);
  std::string folder = temporary_folder() + "/timeloom-view-XXXXXX";
  int code = mkdtemp(folder.data()) != nullptr ? 0 : errno;
  if (code == 0) {
    folder_ = folder;
    const Fd file(open((folder + file_name).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    code = write_all(
        file.get(),
        text(R"(<!doctype html><meta http-equiv="refresh" content="0;url={0}"><a href="{0}">Timeloom</a>)",
             url));
  }
  if (code == 0) code = start({program, folder + file_name});
  if (code != 0) {
    console::notice(text("Cannot start {}: {}. Open the address yourself.", program, errno_text(code)));
  }
}

Browser::~Browser() {
  if (folder_.empty()) return;
  unlink((folder_ + file_name).c_str());
  rmdir(folder_.c_str());
}

}  // namespace timeloom::serve
