#include "record/gpu/cuda_tool.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>

#include "base/format.h"
#include "base/text.h"
#include "record/gpu/problems.h"
#include "record/installation.h"
#include "record/launch.h"
#include "record/proc.h"

namespace timeloom::record {
namespace {

std::string tool_path() { return library_folder() + "/timeloom-cuda-tool"; }

// It must not keep a pipe of the user's, or the recorder's socket, open.
void close_from(int first) {
  constexpr long close_range = 436;
  if (syscall(close_range, first, INT32_MAX, 0) == 0) return;
  for (int fd = first; fd < 1024; ++fd) close(fd);
}

// An exec would give the keeper an exit signal, which waitpid sees. It makes only raw calls, since the
// recorder has threads.
[[noreturn]] void keep(int input, int output, char* const* arguments, char* const* variables) {
  // Out of the reach of Ctrl-C.
  setpgid(0, 0);
  dup2(input, STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  if (const int nowhere = open("/dev/null", O_WRONLY); nowhere >= 0) dup2(nowhere, STDERR_FILENO);
  close_from(STDERR_FILENO + 1);
  const auto tool = static_cast<pid_t>(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));
  if (tool == 0) execve(arguments[0], arguments, variables);
  close_from(0);
  int status = 0;
  const bool has_run = tool > 0 && TEMP_FAILURE_RETRY(waitpid(tool, &status, 0)) == tool;
  syscall(SYS_exit_group, !has_run              ? 127
                          : WIFSIGNALED(status) ? 128 + WTERMSIG(status)
                                                : WEXITSTATUS(status));
  __builtin_unreachable();
}

}  // namespace

trace::Diagnostic CudaTool::Line::problem() const {
  const auto number = [this](size_t place) {
    return static_cast<uint32_t>(parse_integer((*this)[place]).value_or(0));
  };
  return describe(wire::gpu::Problem{number(1)}, number(2), (*this)[3]);
}

bool CudaTool::is_installed() { return exists(tool_path()); }

CudaTool::CudaTool(const std::vector<std::string>& arguments, const Options& options,
                   const std::string& cupti) {
  std::vector<std::string> words = {tool_path()};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::vector<std::string> variables = plain_environment(options);
  std::erase_if(variables, [](const std::string& entry) { return entry.starts_with(wire::cuda_variable); });
  // The first of a name counts.
  if (!cupti.empty()) variables.insert(variables.begin(), "TIMELOOM_CUPTI=" + cupti);
  const std::vector<char*> word_pointers = c_strings(words);
  const std::vector<char*> variable_pointers = c_strings(variables);

  std::array<int, 2> in = {-1, -1};
  std::array<int, 2> out = {-1, -1};
  const bool has_pipes = pipe2(in.data(), O_CLOEXEC) == 0 && pipe2(out.data(), O_CLOEXEC) == 0;
  const Fd its_input(in[0]);
  const Fd its_output(out[1]);
  input_ = Fd(in[1]);
  output_ = Fd(out[0]);
  if (!has_pipes) return;
  fcntl(out[0], F_SETPIPE_SZ, 1 << 20);
  keeper_ = static_cast<pid_t>(syscall(SYS_clone, 0, 0, 0, 0, 0));
  if (keeper_ == 0) keep(in[0], out[1], word_pointers.data(), variable_pointers.data());
  if (keeper_ < 0) return;
  setpgid(keeper_, keeper_);
  set_own_helper(keeper_, true);
}

CudaTool::~CudaTool() {
  if (keeper_ <= 0) return;
  kill(-keeper_, SIGKILL);
  waitpid(keeper_, nullptr, __WALL);
  set_own_helper(keeper_, false);
}

bool CudaTool::read(const Visit& visit, int wait_ms) {
  pollfd readable = {output_.get(), POLLIN, 0};
  if (!output_ || poll(&readable, 1, wait_ms) <= 0) return static_cast<bool>(output_);
  const size_t kept = pending_.size();
  int available = 0;
  ioctl(output_.get(), FIONREAD, &available);
  pending_.resize(kept + static_cast<size_t>(std::max(available, 1)));
  const ssize_t size = ::read(output_.get(), &pending_[kept], pending_.size() - kept);
  pending_.resize(kept + static_cast<size_t>(std::max<ssize_t>(size, 0)));
  if (size <= 0) output_ = Fd();
  size_t start = 0;
  for (size_t end = 0; (end = pending_.find('\n', start)) != std::string::npos; start = end + 1) {
    visit({split(std::string_view(pending_).substr(start, end - start), '\t')});
  }
  pending_.erase(0, start);
  return size > 0;
}

std::string CudaTool::finish(const Visit& visit, int patience_ms) {
  input_ = Fd();
  const uint64_t deadline = wire::monotonic_ns() + uint64_t{1'000'000} * static_cast<uint64_t>(patience_ms);
  while (read(visit, 100)) {
    if (wire::monotonic_ns() > deadline) return text("gave no answer in {} s", patience_ms / 1000);
  }
  int status = W_EXITCODE(127, 0);
  if (keeper_ > 0) {
    waitpid(keeper_, &status, __WALL);
    set_own_helper(std::exchange(keeper_, -1), false);
  }
  const int code = WEXITSTATUS(status);
  if (code > 128) return text("crashed ({})", strsignal(code - 128));
  return code != 0 ? "could not be started" : "";
}

}  // namespace timeloom::record
