/* A long-lived program that does what each line of its input says, and then answers with a number. */
#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "common.h"

static char name[256];
static long count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic long interruptions;
static _Atomic int stuck_tid;

static long cpu_ms(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

__attribute__((noinline, used)) static void burn(long milliseconds) {
  for (const long end = cpu_ms() + milliseconds; cpu_ms() < end;) {
    for (volatile int i = 0; i < 100000; ++i) {
    }
  }
}

__attribute__((noinline, used)) static void* burn_in_thread(void* unused) {
  burn(count);
  return unused;
}

/* It needs its frame pointer to find its caller. */
__attribute__((noinline, used)) static void take_lock_with_array(size_t size) {
  volatile char array[size];
  array[0] = 0;
  pthread_mutex_lock(&lock);
  array[size - 1] = array[0];
}

__attribute__((noinline, used)) static void* get_stuck(void* unused) {
  TIMELOOM_SCOPE("checkpoint");
  stuck_tid = gettid();
  take_lock_with_array(500);
  return unused;
}

/* The kernel fails this call with EINTR after any stop of its thread. */
__attribute__((noinline, used)) static void* poll_busily(void* descriptor) {
  const int poller = (int)(long)descriptor;
  for (struct epoll_event event;;) {
    for (volatile int i = 0; i < 20000; ++i) {
    }
    if (epoll_wait(poller, &event, 1, 1) < 0 && errno == EINTR) ++interruptions;
  }
  return NULL;
}

static void* tick(void* unused) {
  for (;; sleep_ms(2)) make_ranges("tick", 1);
  return unused;
}

static void on_alarm(int number) { (void)number; }

static void start_alarms(void) {
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
}

/* With the modules of tests/ordeals. */
static void (*steps[32])(void);
static size_t module_count;

static void load_module(const char* path) {
  void* module = dlopen(path, RTLD_NOW);
  if (module == NULL) fprintf(stderr, "%s\n", dlerror());
  CHECK(module != NULL);
  *(void**)&steps[module_count++] = dlsym(module, "step");
}

__attribute__((noinline, used)) static void take_step(void) {
  static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&turn);
  make_ranges("unit", 1);
  for (size_t i = 0; i < module_count; ++i) steps[i]();
  const struct timespec moment = {0, 5000};
  CHECK(clock_nanosleep(CLOCK_BOOTTIME, 0, &moment, NULL) == 0);
  pthread_mutex_unlock(&turn);
}

static void* take_steps(void* how_many) {
  for (long left = (long)how_many; left != 0; --left) take_step();
  return NULL;
}

static void obey_with_modules(const char* verb) {
  if (strcmp(verb, "load") == 0) load_module(name);
  if (strcmp(verb, "steps") == 0) take_steps((void*)count);
  if (strcmp(verb, "stepper") == 0) start_thread(take_steps, (void*)-1);
  for (long i = 0; strcmp(verb, "threads") == 0 && i < count; ++i) {
    pthread_join(start_thread(take_steps, (void*)1), NULL);
  }
}

static long in_child(const char* what) {
  const pid_t child = fork();
  if (child == 0 && strcmp(what, "crash") == 0) {
    timeloom_begin("doomed");
    raise(SIGSEGV);
  }
  if (child == 0 && strcmp(what, "ticker") == 0) tick(NULL);
  if (child == 0) {
    make_ranges(what, 3);
    burn(count);
    _exit(0);
  }
  int status = 0;
  if (strcmp(what, "ticker") != 0) waitpid(child, &status, 0);
  return child;
}

static long obey(const char* verb) {
  const char* output = name[0] != '\0' ? name : NULL;
#define IS(word) (strcmp(verb, word) == 0)
  if (IS("start")) return timeloom_start_recording(output);
  if (IS("stop")) return timeloom_stop_recording();
  if (IS("save")) return timeloom_save_recording(output);
  if (IS("enabled")) return timeloom_enabled();
  if (IS("child")) return in_child(name);
  if (IS("interruptions")) return interruptions;
  if (IS("ranges")) make_ranges(name, count);
  if (IS("begin") || IS("slow")) timeloom_begin(name);
  if (IS("sleep") || IS("slow")) sleep_ms(count);
  if (IS("end") || IS("slow")) timeloom_end();
  if (IS("burn")) burn(count);
  if (IS("burn_thread")) pthread_join(start_thread(burn_in_thread, NULL), NULL);
  if (IS("ticker")) start_thread(tick, NULL);
  if (IS("poller")) start_thread(poll_busily, (void*)(long)epoll_create1(0));
  if (IS("alarms")) start_alarms();
  if (IS("chdir")) CHECK(chdir(name) == 0);
  if (IS("abort")) abort();
  if (IS("fault")) *(volatile long*)count = 1;
  if (IS("_exit")) _exit(3);
  obey_with_modules(verb);
  if (IS("deadlock")) {
    pthread_mutex_lock(&lock);
    for (long i = 0; i < count; ++i) {
      stuck_tid = 0;
      start_thread(get_stuck, NULL);
      wait_until_asleep(&stuck_tid);
    }
  }
  return getpid();
}

int main(void) {
  for (char line[512], verb[32]; fgets(line, sizeof line, stdin) != NULL;) {
    name[0] = '\0';
    count = 0;
    CHECK(sscanf(line, "%31s %255s %ld", verb, name, &count) >= 1);
    printf("%ld\n", obey(verb));
    fflush(stdout);
  }
  return 0;
}
