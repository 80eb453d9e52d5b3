#include "record/signals.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "base/error.h"
#include "base/format.h"
#include "record/proc.h"

namespace timeloom::record {
namespace {

// Those that people and batch systems send to a job.
constexpr std::array passed_on = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                                  SIGUSR2, SIGALRM, SIGXCPU, SIGCONT, SIGWINCH};

[[noreturn]] void be_witness(int socket) {
  prctl(PR_SET_NAME, "signal-witness");
  // A pipe of the user's must see its end without waiting for us.
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) close(fd);
  for (char number = 0; read(socket, &number, 1) == 1;) {
    sigset_t wanted{};
    sigemptyset(&wanted);
    sigaddset(&wanted, number);
    // A batch system signals the processes of a job one after another.
    const timespec patience = {0, 30'000'000};
    const char answer = sigtimedwait(&wanted, nullptr, &patience) == number ? 1 : 0;
    if (write(socket, &answer, 1) != 1) break;
  }
  syscall(SYS_exit_group, 0);
  __builtin_unreachable();
}

}  // namespace

Signals::Signals() {
  sigset_t taken{};
  sigemptyset(&taken);
  for (const int number : passed_on) sigaddset(&taken, number);
  for (int number = SIGRTMIN; number <= SIGRTMAX; ++number) sigaddset(&taken, number);
  sigaddset(&taken, SIGCHLD);
  sigset_t blocked = taken;
  // Writes then fail with an error instead.
  for (const int number : {SIGPIPE, SIGXFSZ}) sigaddset(&blocked, number);
  sigprocmask(SIG_BLOCK, &blocked, &original_mask_);
  // If SIGCHLD were ignored, the kernel would discard the target's exit code.
  const struct sigaction default_action{};
  sigaction(SIGCHLD, &default_action, &original_child_action_);

  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0) {
    to_witness_ = Fd(ends[0]);
    const Fd other_end(ends[1]);
    // With no exit signal it is hidden from the waitpid that waits for the target's processes.
    witness_ = static_cast<pid_t>(syscall(SYS_clone, 0, 0, 0, 0, 0));
    if (witness_ == 0) {
      close(ends[0]);
      be_witness(ends[1]);
    }
    set_own_helper(witness_, true);
  }
  fd_ = Fd(signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd_) throw Error(text("cannot take signals: {}. Raise `ulimit -n`.", errno_text(errno)));
}

Signals::~Signals() {
  if (witness_ > 0) {
    kill(witness_, SIGKILL);
    waitpid(witness_, nullptr, __WALL);
    set_own_helper(witness_, false);
  }
  // What came for the target, or from a failed write, must not now end the recorder.
  sigset_t all{};
  sigfillset(&all);
  const timespec no_wait{};
  while (sigtimedwait(&all, nullptr, &no_wait) > 0) {
  }
  sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
}

bool Signals::witness_had(int number) const {
  char byte = static_cast<char>(number);
  pollfd answer = {to_witness_.get(), POLLIN, 0};
  // An answer that came too late for its question is dropped first.
  for (char stale = 0; recv(to_witness_.get(), &stale, 1, MSG_DONTWAIT) == 1;) {
  }
  return send(to_witness_.get(), &byte, 1, MSG_NOSIGNAL) == 1 && poll(&answer, 1, 500) == 1 &&
         read(to_witness_.get(), &byte, 1) == 1 && byte == 1;
}

std::optional<Signals::Signal> Signals::next() {
  signalfd_siginfo info{};
  if (read(fd_.get(), &info, sizeof info) != sizeof info) return std::nullopt;
  const auto number = static_cast<int>(info.ssi_signo);
  if (number == SIGCHLD) return Signal{number, false};
  // Keys and window sizes go to the whole foreground group, however quickly they repeat.
  const bool is_from_terminal =
      info.ssi_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT || number == SIGWINCH);
  return Signal{number, witness_had(number) || is_from_terminal};
}

void Signals::restore_in_child() const {
  sigaction(SIGCHLD, &original_child_action_, nullptr);
  sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
}

}  // namespace timeloom::record
