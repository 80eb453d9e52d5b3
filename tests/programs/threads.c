/* Many threads, and threads at awkward moments. */
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "common.h"

static _Atomic int stop = 0;
static pthread_barrier_t all_started;
static pthread_key_t key;

static void* one_range(void* unused) {
  make_ranges("thread", 1);
  return unused;
}

/* One after another. Prints its own peak memory in kB. */
static void many(void) {
  for (long left = number_argument(0); left > 0; --left) pthread_join(start_thread(one_range, NULL), NULL);
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  printf("%ld\n", usage.ru_maxrss);
}

static void* meet(void* unused) {
  pthread_barrier_wait(&all_started);
  return one_range(unused);
}

static void run_all(long count, void* (*routine)(void*), void (*meanwhile)(void)) {
  static pthread_t threads[1000];
  for (long i = 0; i < count; ++i) threads[i] = start_thread(routine, NULL);
  if (meanwhile != NULL) meanwhile();
  for (long i = 0; i < count; ++i) pthread_join(threads[i], NULL);
}

static void at_once(void) {
  pthread_barrier_init(&all_started, NULL, (unsigned)number_argument(0));
  run_all(number_argument(0), meet, NULL);
}

static _Atomic long emitted = 0;

static void* emit(void* unused) {
  while (!stop) {
    make_ranges("busy", 100);
    emitted += 100;
  }
  return unused;
}

static void fork_children(void) {
  for (int i = 0; i < 50; ++i) {
    const pid_t pid = fork();
    if (pid == 0) {
      make_ranges("child", 10);
      _exit(0);
    }
    int status = -1;
    CHECK(waitpid(pid, &status, 0) == pid && status == 0);
  }
  stop = 1;
}

static void forking(void) {
  run_all(3, emit, fork_children);
  printf("%ld\n", emitted);
}

static void* allocate(void* unused) {
  void* blocks[64] = {0};
  for (unsigned i = 0; i < 1000; ++i) {
    free(blocks[i % 64]);
    blocks[i % 64] = malloc(16 + i * 7919 % 200000);
  }
  for (int i = 0; i < 64; ++i) free(blocks[i]);
  return one_range(unused);
}

static void allocating(void) { run_all(64, allocate, NULL); }

static void late_range(void* value) {
  make_ranges("destructor", 1);
  pthread_setspecific(key, (char*)value - 1);
}

static void* with_destructor(void* unused) {
  pthread_setspecific(key, (void*)3);
  timeloom_begin("left open");
  return unused;
}

/* Each thread's destructor runs three times, and some of those after the probe's own. */
static void destructors(void) {
  pthread_key_create(&key, late_range);
  for (int i = 0; i < 20; ++i) pthread_join(start_thread(with_destructor, NULL), NULL);
}

static void* ten_ranges(void* unused) {
  make_ranges("thread", 10);
  return unused;
}

static void without_descriptors(void) {
  while (open("/dev/null", O_RDONLY) >= 0) {
  }
  pthread_join(start_thread(ten_ranges, NULL), NULL);
  make_ranges("main", 10);
}

int main(int argc, char** argv) {
  (void)argc;
  static const struct scenario all[] = {{"many", many},
                                        {"at-once", at_once},
                                        {"forking", forking},
                                        {"allocating", allocating},
                                        {"destructors", destructors},
                                        {"no-descriptors", without_descriptors},
                                        {0}};
  return run_scenario(argv, all);
}
