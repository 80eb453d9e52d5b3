// Supervises the job: signals, children, the end of the capture, and when to stop waiting.
#include "record/profile.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/console.h"
#include "base/format.h"
#include "base/text.h"
#include "record/causal/experimenter.h"
#include "record/launch.h"
#include "record/proc.h"
#include "record/program_file.h"
#include "record/session/session.h"

namespace timeloom::record {
namespace {

using trace::Nanos;

constexpr Nanos second = 1'000'000'000;
constexpr Nanos never = trace::time_limit;

class Job {
 public:
  explicit Job(const Options& options)
      : options_(options), program_(find_program(options)), session_(options) {}

  Outcome run() {
    // Orphans then come to us, so that we can wait for them.
    prctl(PR_SET_CHILD_SUBREAPER, 1);

    session_.start_first();
    recorder()->devices().start_counters();
    const off_t input_start = lseek(STDIN_FILENO, 0, SEEK_CUR);
    start_program();
    session_.note_running(primary_);
    recorder()->devices().start_amd_metrics();
    for (supervise(); runs_again(); supervise()) {
      if (input_start >= 0) lseek(STDIN_FILENO, input_start, SEEK_SET);
      start_program();
    }
    session_.finish();
    return {session_.untold(), exit_code()};
  }

 private:
  Nanos now() const { return session_.now(); }
  Recorder* recorder() { return session_.recorder(); }

  void start_program() {
    primary_status_.reset();
    has_children_ = true;
    name_waits_at_ = never;
    Nanos start = 0;
    primary_ = launch(program_, options_,
                      {target_environment(options_, recorder()->settings(false)),
                       target_environment(options_, recorder()->settings(true), true)},
                      signals_, [&](pid_t child) {
                        const bool has_perf = recorder()->observe(child);
                        start = now();
                        return has_perf ? 1 : 0;
                      });
    recorder()->tree().expect(primary_, getpid(), program_, start);
  }

  void supervise() {
    for (Nanos pause = 0; !is_over();) {
      if (session_.wait(pause, signals_.fd())) take_signals();
      pause = session_.step();
      if (const std::optional<Session::Shutdown> shutdown = session_.take_shutdown()) {
        kill_signal_ = shutdown->signal;
        shut_down_by_ = now() + (shutdown->waits_for_ranks ? 30 * second : 0);
      }
      if (shut_down_by_ != never && (now() >= shut_down_by_ || !session_.has_ranks_in_windows())) shut_down();
    }
  }

  bool runs_again() {
    Experimenter* experimenter = recorder() != nullptr ? recorder()->experimenter() : nullptr;
    if (experimenter == nullptr || !primary_status_ || was_interrupted_) return false;
    return experimenter->end_run(*primary_status_) && !has_children_;
  }

  void shut_down() {
    shut_down_by_ = never;
    is_ended_on_purpose_ = !primary_status_;
    give_up_at_ = kill_signal_ == 0 ? 0 : now() + 10 * second;
    name_waits_at_ = now() + second;
    if (kill_signal_ != 0) signal_all(kill_signal_);
  }

  void signal_all(int number) {
    if (!primary_status_) kill(primary_, number);
    for (const ProcessStatus& process : descendants()) {
      if (process.pid != primary_) kill(process.pid, number);
    }
  }

  void take_signals() {
    while (const std::optional<Signals::Signal> signal = signals_.next()) {
      if (signal->number != SIGCHLD) pass_on(*signal);
    }
    reap();
  }

  void pass_on(Signals::Signal signal) {
    const int number = signal.number;
    if (session_.take_signal(number)) return;
    if (recorder() != nullptr && number != SIGWINCH) recorder()->checkpoint_soon();
    const bool asks_to_end = number == SIGTERM || number == SIGHUP;
    was_asked_to_end_ |= asks_to_end;
    was_interrupted_ |= asks_to_end || number == SIGINT || number == SIGQUIT;
    if (asks_to_end || number == SIGINT || number == SIGQUIT) {
      session_.guarded([&] { recorder()->collect_device_records(false); });
    }
    if (!primary_status_ && (!signal.reached_group || getpgid(primary_) != getpgrp())) kill(primary_, number);
    if (!primary_status_ && !is_ended_on_purpose_) return;
    // Only the wait for the others is left.
    if (asks_to_end && !signal.reached_group) signal_all(number);
    if (asks_to_end) give_up_at_ = std::min(give_up_at_, now() + second);
    if (number == SIGINT || number == SIGQUIT) give_up_at_ = 0;
  }

  void reap() {
    int status = 0;
    pid_t pid = 0;
    while ((pid = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0) {
      if (WIFSTOPPED(status)) {
        // A program that suspends itself, as an editor does, must give the terminal back to the shell.
        if (pid == primary_ && WSTOPSIG(status) == SIGTSTP && tcgetpgrp(STDIN_FILENO) == getpgrp()) {
          raise(SIGTSTP);
        }
        continue;
      }
      if (recorder() != nullptr) recorder()->tree().note_exit(pid, status);
      if (pid != primary_) continue;
      primary_status_ = status;
      name_waits_at_ = std::min(name_waits_at_, now() + second / 2);
      if (was_asked_to_end_) give_up_at_ = std::min(give_up_at_, now() + second);
    }
    has_children_ = pid == 0;
  }

  std::string name_others() const {
    constexpr size_t most = 5;
    const std::vector<ProcessStatus> all = descendants();
    std::vector<std::string> names;
    for (size_t i = 0; i < std::min(all.size(), most); ++i) {
      names.push_back(text("{} (pid {})", all[i].name, all[i].pid));
    }
    if (all.size() > most) names.push_back(text("{} more", all.size() - most));
    return names.empty() ? "processes that the program started" : join(names, ", ");
  }

  bool is_over() {
    if (!has_children_ || (primary_status_ && !options_.wait_for_all)) return true;
    if (now() >= give_up_at_) {
      console::notice(text("Still running: {}.", name_others()));
      return true;
    }
    if (now() >= name_waits_at_) {
      name_waits_at_ = never;
      console::notice(text("Waiting for {}. Ctrl-C ends the wait{}.", name_others(),
                           is_ended_on_purpose_ ? "" : ", and --wait=primary avoids it"));
    }
    return false;
  }

  int exit_code() const {
    if (!primary_status_) return 0;
    const bool has_crashed = WIFSIGNALED(*primary_status_) && WTERMSIG(*primary_status_) != kill_signal_;
    if (is_ended_on_purpose_ && !has_crashed) return 0;
    return WIFSIGNALED(*primary_status_) ? 128 + WTERMSIG(*primary_status_) : WEXITSTATUS(*primary_status_);
  }

  const Options& options_;
  std::string program_;
  Signals signals_;
  Session session_;

  pid_t primary_ = 0;
  std::optional<int> primary_status_;
  int kill_signal_ = 0;
  bool has_children_ = true;
  bool is_ended_on_purpose_ = false;
  bool was_asked_to_end_ = false;
  bool was_interrupted_ = false;
  Nanos name_waits_at_ = never;
  Nanos give_up_at_ = never;
  // The capture has ended the program, which waits only for the windows of other ranks.
  Nanos shut_down_by_ = never;
};

}  // namespace

Outcome profile(const Options& options) { return Job(options).run(); }

}  // namespace timeloom::record
