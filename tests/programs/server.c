/* Programs that run until they are told to stop. */
#include <signal.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common.h"

static volatile sig_atomic_t received = 0;

static void on_signal(int number) {
  ++received;
  say(number == SIGINT ? "interrupt\n" : "signal\n");
}

static void serve(long signals) {
  while (received < signals) {
    TIMELOOM_SCOPE("tick");
    sleep_ms(2);
  }
}

/* Ends after a number of signals. It lingers, so that a signal that came twice is counted. */
static void forking(void) {
  for (int number = SIGHUP; number <= SIGTERM; ++number) signal(number, on_signal);
  const pid_t worker = fork();
  if (worker == 0) {
    signal(SIGINT, SIG_IGN);
    signal(SIGTERM, SIG_IGN);
    make_ranges("worker", 5);
    serve(1000);
  }
  sleep_ms(100);
  make_ranges("start", 5);
  say("ready\n");
  serve(number_argument(0));
  sleep_ms(300);
  kill(worker, SIGKILL);
  waitpid(worker, NULL, 0);
  printf("received %d\n", received);
}

/* Says so after every tick. */
static void ticking(void) {
  for (long tick = 0; tick < number_argument(0); ++tick) {
    {
      TIMELOOM_SCOPE("tick");
      sleep_ms(10);
    }
    printf("tick %ld\n", tick);
    fflush(stdout);
  }
}

static void stubborn(void) {
  signal(SIGTERM, on_signal);
  make_ranges("step", 100);
  say("ready\n");
  serve(1000);
}

static void daemonising(void) {
  CHECK(daemon(1, 1) == 0);
  pthread_setname_np(pthread_self(), "the-daemon");
  make_ranges("daemon", 3);
  printf("%d\n", getpid());
  fflush(stdout);
  for (int fd = 0; fd < 3; ++fd) close(fd);
  sleep_ms(number_argument(0));
  make_ranges("daemon", 2);
}

/* The child meets no hook until its parent has been dead for a while. */
static void late_child(void) {
  if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) != 0) return;
  const struct timespec length = {0, 300000000};
  syscall(SYS_nanosleep, &length, NULL);
  make_ranges("late", 2);
  _exit(0);
}

static void suspending(void) {
  say("ready\n");
  raise(SIGTSTP);
  say("resumed\n");
}

int main(int argc, char** argv) {
  (void)argc;
  static const struct scenario all[] = {{"forking", forking},
                                        {"ticking", ticking},
                                        {"stubborn", stubborn},
                                        {"daemon", daemonising},
                                        {"suspending", suspending},
                                        {"late_child", late_child},
                                        {0}};
  return run_scenario(argv, all);
}
