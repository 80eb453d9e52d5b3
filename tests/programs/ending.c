/* Makes ranges, and ends in one of the ways that lose other profilers' recordings. */
#include <signal.h>
#include <sys/resource.h>

#include "common.h"

static void work(void) {
  const struct rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  timeloom_begin("outer");
  for (long left = number_argument(0); left > 0; --left) {
    TIMELOOM_SCOPE("step");
  }
}

static void by_return(void) {
  work();
  timeloom_end();
  say("done\n");
}

static void by_kill(void) {
  work();
  kill(getpid(), SIGKILL);
}

static void by_fault(void) {
  work();
  static char* volatile read_only = "text";
  *read_only = 0;
}

static void by_abort(void) {
  work();
  abort();
}

static void by_quick_exit(void) {
  work();
  _exit(7);
}

/* Lets the test act on the recorder before and after the ranges. */
static void in_stages(void) {
  make_ranges("before", 10);
  say("ready\n");
  wait_for_test();
  by_return();
  wait_for_test();
}

static void hanging(void) {
  work();
  say("ready\n");
  pause();
}

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_barrier_t both_hold_one;
static _Atomic int tids[2];

static void* take_both(void* second) {
  const int own = second != NULL;
  TIMELOOM_SCOPE("transfer");
  pthread_mutex_lock(&locks[own]);
  pthread_barrier_wait(&both_hold_one);
  tids[own] = gettid();
  pthread_mutex_lock(&locks[!own]);
  return NULL;
}

static void deadlock(void) {
  pthread_barrier_init(&both_hold_one, NULL, 2);
  start_thread(take_both, NULL);
  start_thread(take_both, locks);
  wait_until_asleep(&tids[0]);
  wait_until_asleep(&tids[1]);
  printf("%d %p %p\n", getpid(), (void*)&locks[0], (void*)&locks[1]);
  fflush(stdout);
  pause();
}

/* Ranges of random length, which do not compress, and then its own peak memory in kB. */
static void noisy(void) {
  unsigned state = 1;
  for (long left = number_argument(0); left > 0; --left) {
    TIMELOOM_SCOPE("step");
    state = state * 1103515245 + 12345;
    for (volatile unsigned i = state >> 26; i > 0; --i) {
    }
  }
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  printf("%ld\n", usage.ru_maxrss);
}

static void deep(void) {
  for (long left = number_argument(0); left > 0; --left) {
    timeloom_begin("never popped");
    make_ranges("step", 1);
  }
}

int main(int argc, char** argv) {
  (void)argc;
  static const struct scenario all[] = {{"return", by_return},
                                        {"kill", by_kill},
                                        {"fault", by_fault},
                                        {"abort", by_abort},
                                        {"_exit", by_quick_exit},
                                        {"stages", in_stages},
                                        {"hang", hanging},
                                        {"deadlock", deadlock},
                                        {"noisy", noisy},
                                        {"deep", deep},
                                        {0}};
  return run_scenario(argv, all);
}
