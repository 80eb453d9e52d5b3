/* Things that a program relies on. Each scenario checks itself, and passes with and without the profiler. */
#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "common.h"

static int pipe_ends[2];
static _Atomic int blocked_tid = 0;
static _Atomic long handled = 0;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void handle(int number, void (*handler)(int), int flags) {
  const struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
  CHECK(sigaction(number, &action, NULL) == 0);
}

static void alarm_every(long microseconds) {
  const struct itimerval timer = {{0, microseconds}, {0, microseconds}};
  setitimer(ITIMER_REAL, &timer, NULL);
}

static void read_forever(void) {
  char byte = 0;
  CHECK(read(pipe_ends[0], &byte, 1) == -1);
}

static void* keep_errno(void* unused) {
  sem_t semaphore;
  sem_init(&semaphore, 0, 1);
  errno = EDOM;
  make_ranges("step", 200000);
  pthread_mutex_lock(&mutex);
  pthread_mutex_unlock(&mutex);
  sem_wait(&semaphore);
  usleep(1000);
  CHECK(errno == EDOM);
  CHECK(close(999) == -1 && errno == EBADF);
  CHECK(execl("/no/such/program", "x", (char*)NULL) == -1 && errno == ENOENT);
  const struct timespec past = {0, 0};
  const struct timespec wrong = {0, -1};
  CHECK(sem_timedwait(&semaphore, &past) == -1 && errno == ETIMEDOUT);
  sem_post(&semaphore);
  CHECK(sem_timedwait(&semaphore, &wrong) == -1 && errno == EINVAL);
  pthread_mutex_t checked = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
  CHECK(pthread_mutex_lock(&checked) == 0);
  CHECK(pthread_mutex_lock(&checked) == EDEADLK);
  return unused;
}

static void errors(void) { pthread_join(start_thread(keep_errno, NULL), NULL); }

static void do_nothing(int number) { (void)number; }

static void interrupted(void) {
  handle(SIGALRM, do_nothing, 0);
  alarm_every(20000);
  read_forever();
  CHECK(errno == EINTR);
}

static void count(void* unused) {
  (void)unused;
  ++handled;
}

static void* block_in(void* what) {
  static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
  pthread_cleanup_push(count, NULL);
  blocked_tid = gettid();
  if (what == NULL) read_forever();
  pthread_mutex_lock(&mutex);
  pthread_cond_wait(&never, &mutex);
  pthread_cleanup_pop(0);
  return NULL;
}

static void* cancel_self(void* semaphore) {
  pthread_cancel(pthread_self());
  sem_wait(semaphore);
  return NULL;
}

static void cancelled(void) {
  void* result = NULL;
  for (int i = 0; i < 2; ++i) {
    blocked_tid = 0;
    const pthread_t thread = start_thread(block_in, i == 0 ? NULL : &mutex);
    wait_until_asleep(&blocked_tid);
    CHECK(pthread_cancel(thread) == 0 && pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
  }
  CHECK(handled == 2);
  sem_t free_one;
  sem_init(&free_one, 0, 1);
  CHECK(pthread_join(start_thread(cancel_self, &free_one), &result) == 0 && result == PTHREAD_CANCELED);
}

#ifdef __x86_64__
/* A condition of before glibc 2.3.2 is one pointer, and the new functions would write past it. */
int old_wait(void** condition, pthread_mutex_t* lock);
int old_signal(void** condition);
__asm__(
    ".symver old_wait, pthread_cond_wait@GLIBC_2.2.5\n.symver old_signal, pthread_cond_signal@GLIBC_2.2.5");
static void* old_condition[8];

static void* wait_the_old_way(void* unused) {
  pthread_mutex_lock(&mutex);
  blocked_tid = gettid();
  while (handled == 0) old_wait(old_condition, &mutex);
  pthread_mutex_unlock(&mutex);
  return unused;
}

static void old_conditions(void) {
  const pthread_t thread = start_thread(wait_the_old_way, NULL);
  wait_until_asleep(&blocked_tid);
  pthread_mutex_lock(&mutex);
  handled = 1;
  old_signal(old_condition);
  pthread_mutex_unlock(&mutex);
  pthread_join(thread, NULL);
  for (int i = 1; i < 8; ++i) CHECK(old_condition[i] == NULL);
}
#else
static void old_conditions(void) {}
#endif

static void* on_small_stack(void* unused) {
  make_ranges("step", 100000);
  usleep(1000);
  return unused;
}

static void small_stack(void) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  CHECK(pthread_attr_setstacksize(&attributes, 16384) == 0);
  pthread_t thread;
  CHECK(pthread_create(&thread, &attributes, on_small_stack, NULL) == 0);
  pthread_join(thread, NULL);
}

static void range_in_handler(int number) {
  (void)number;
  TIMELOOM_SCOPE("handler");
  CHECK(write(pipe_ends[1], "", 0) == 0);
  ++handled;
}

/* Prints how many ranges the loop and the handler made. */
static void interrupt_ranges(int flags) {
  handle(SIGALRM, range_in_handler, flags);
  alarm_every(100);
  long steps = 0;
  for (; handled < 2000; steps += 100) make_ranges("step", 100);
  alarm_every(0);
  signal(SIGALRM, SIG_IGN);
  printf("%ld %ld\n", steps, handled);
}

static void in_handlers(void) { interrupt_ranges(0); }

static void on_small_signal_stack(void) {
  char* pages = mmap(NULL, 4096 + 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(mprotect(pages, 4096, PROT_NONE) == 0);
  const stack_t stack = {.ss_sp = pages + 4096, .ss_size = 8192};
  CHECK(sigaltstack(&stack, NULL) == 0);
  interrupt_ranges(SA_ONSTACK);
}

static sigjmp_buf way_out;

static void jump(int number) { siglongjmp(way_out, number); }

/* Leaves blocked calls, and then half-written ranges, by a jump out of a handler. */
static void jumping(void) {
  handle(SIGALRM, jump, 0);
  for (volatile int i = 0; i < 100; ++i) {
    if (sigsetjmp(way_out, 1) != 0) continue;
    ualarm(i < 50 ? 3000 : 300, 0);
    if (i < 50) read_forever();
    for (;;) TIMELOOM_MARK("spin");
  }
  make_ranges("after", 1000);
}

static void* ranges_in_thread(void* unused) {
  make_ranges("moved", 5);
  return unused;
}

static void moving(void) {
  make_ranges("moved", 5);
  CHECK(chdir("/") == 0);
  CHECK(geteuid() != 0 || (setgid(65534) == 0 && setuid(65534) == 0));
  pthread_join(start_thread(ranges_in_thread, NULL), NULL);
  if (fork() == 0) make_ranges("moved", 5);
}

static void descriptors(void) {
  pthread_join(start_thread(ranges_in_thread, NULL), NULL);
  for (int fd = 0; fd < 1024; ++fd) {
    if (fcntl(fd, F_GETFD) >= 0) printf("%d ", fd);
  }
}

int main(int argc, char** argv) {
  (void)argc;
  CHECK(pipe(pipe_ends) == 0);
  static const struct scenario all[] = {{"errno", errors},
                                        {"eintr", interrupted},
                                        {"cancel", cancelled},
                                        {"old-conditions", old_conditions},
                                        {"small-stack", small_stack},
                                        {"handlers", in_handlers},
                                        {"signal-stack", on_small_signal_stack},
                                        {"longjmp", jumping},
                                        {"move", moving},
                                        {"descriptors", descriptors},
                                        {0}};
  return run_scenario(argv, all);
}
