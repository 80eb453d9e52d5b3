#include "report/destination.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "base/console.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"

namespace timeloom::report {
namespace {

Error cannot_write(const std::string& name, int code) {
  return Error(text("cannot write {}: {}. Check the folder and its free space, or choose another with -o.",
                    name, errno_text(code)));
}

}  // namespace

void check_output_file(const std::string& path, bool overwrite) {
  if (exists(path) && !overwrite) {
    throw Error(text("{} exists. Add --force-overwrite, or choose another name with -o.", path));
  }
  if (access(folder_of(path).c_str(), W_OK) != 0) throw cannot_write(path, errno);
}

Destination Destination::console() { return {"the standard output", Fd(), "", 0}; }

Destination Destination::file(const std::string& path) {
  std::string temporary = text("{}.{}.part", path, getpid());
  Fd fd(open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!fd) throw cannot_write(path, errno);
  return {path, std::move(fd), std::move(temporary), 0};
}

Destination Destination::command(const std::string& line) {
  std::vector<std::string> words = split_escaped(line, ' ');
  std::erase(words, "");
  if (words.empty()) throw wrong_call("-o @ needs a command after the @, as in -o '@grep gemm'.");
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw cannot_write(line, errno);
  Fd ours(ends[1]);
  const Fd theirs(ends[0]);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, theirs.get(), STDIN_FILENO);
  pid_t child = 0;
  const int code =
      posix_spawnp(&child, words[0].c_str(), &actions, nullptr, c_strings(words).data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (code != 0) {
    throw Error(text("cannot run {}: {}. After -o @ comes a program and its arguments, with no shell.",
                     words[0], errno_text(code)));
  }
  return {line, std::move(ours), "", child};
}

Destination::~Destination() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

void Destination::write(std::string_view bytes) {
  buffer_ += bytes;
  if (buffer_.size() >= 64 << 10) flush();
}

void Destination::flush() {
  console::end_progress();
  // A command may stop reading early, as `head` does.
  const sighandler_t before = child_ != 0 ? signal(SIGPIPE, SIG_IGN) : SIG_ERR;
  const int code = write_all(fd_ ? fd_.get() : STDOUT_FILENO, buffer_);
  if (before != SIG_ERR) signal(SIGPIPE, before);
  buffer_.clear();
  if (code != 0 && (code != EPIPE || child_ == 0)) throw cannot_write(name_, code);
}

void Destination::close() {
  flush();
  fd_ = Fd();
  if (!temporary_.empty() && rename(temporary_.c_str(), name_.c_str()) != 0) throw cannot_write(name_, errno);
  temporary_.clear();
  int status = 0;
  if (child_ != 0 && waitpid(child_, &status, 0) == child_ && status != 0) {
    throw Error(text("the command \"{}\" failed, with {} {}. See what it printed.", name_,
                     WIFEXITED(status) ? "exit code" : "signal",
                     WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status)));
  }
}

}  // namespace timeloom::report
