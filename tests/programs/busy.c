// Uses the CPU in known places and ways. Usage: busy SCENARIO [ARGUMENT...]
// It needs no header of ours, since tests also compile it themselves.
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define KEPT __attribute__((noinline, used))
// Keeps the call before it from becoming a jump.
#define STAY() __asm__ volatile("" ::: "memory")

#ifdef IS_STATIC
// The linker would warn of it.
#define dlopen(path, flags) (path)
#endif

static char** arguments;

static long cpu_ms(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1000 + time.tv_nsec / 1000000;
}

static inline __attribute__((always_inline)) void churn(long rounds) {
  for (unsigned long state = 1; rounds > 0; --rounds) {
    state = state * state + 3;  // the hot line
    __asm__ volatile("" : "+r"(state));
  }
}

KEPT void spin(long milliseconds) {
  for (const long end = cpu_ms() + milliseconds; cpu_ms() < end;) churn(200000);  // the inlined call
}

KEPT void outer(long milliseconds) {
  spin(milliseconds);  // the call of spin
  STAY();
}

KEPT void large_part(long milliseconds) {
  for (const long end = cpu_ms() + milliseconds; cpu_ms() < end;) churn(100000);
}

KEPT void small_part(long milliseconds) {
  for (const long end = cpu_ms() + milliseconds; cpu_ms() < end;) churn(100001);
}

static void split(void) {
  for (int i = 0; i < 5; ++i) {
    large_part(300);
    small_part(100);
  }
}

KEPT void recurse(int depth) {  // NOLINT(misc-no-recursion)
  volatile char room[32] = {0};
  depth > 1 ? recurse(depth - 1) : spin(200);
  room[1] = room[0];
}

KEPT void wide(void) {
  volatile char room[300000];
  for (size_t i = 0; i < sizeof room; i += 512) room[i] = 1;
  spin(300);
  room[1] = room[0];
}

KEPT void handler(int number) {
  spin(200 + number % 2);
  STAY();
}

KEPT void on_small_stack(int number) {
  volatile char room[2048] = {(char)number};
  spin(100);
  room[1] = room[0];
}

static void small_signal_stack(void) {
  char* pages = mmap(NULL, 3 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages, 4096, PROT_NONE);
  sigaltstack(&(stack_t){.ss_sp = pages + 4096, .ss_size = 8192}, NULL);
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_small_stack, .sa_flags = SA_ONSTACK}, NULL);
  spin(20);
  raise(SIGUSR1);
  outer(100);
}

KEPT void coroutine(void) {
  spin(100);
  usleep(1000);
  STAY();
}

static void on_own_stack(void) {
  static ucontext_t back, there;
  char* pages = mmap(NULL, 9 * 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages + 8 * 4096, 4096, PROT_NONE);
  getcontext(&there);
  there.uc_stack = (stack_t){.ss_sp = pages, .ss_size = 8 * 4096};
  there.uc_link = &back;
  makecontext(&there, coroutine, 0);
  swapcontext(&back, &there);
}

KEPT void* worker(void* unused) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, NULL);
  outer(150);
  return unused;
}

static void family(void) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 16384);
  pthread_t threads[2];
  for (int i = 0; i < 2; ++i) pthread_create(&threads[i], &small, worker, NULL);
  for (int i = 0; i < 2; ++i) pthread_join(threads[i], NULL);
  if (fork() == 0) {
    outer(150);
    execl("/proc/self/exe", "busy", "spin", "150", NULL);
  }
  wait(NULL);
}

// Prints how many of its waits were interrupted.
static void waits(void) {
  const int poller = epoll_create1(0);
  int interrupted = 0;
  for (int i = 0; i < 100; ++i) {
    struct epoll_event event;
    spin(2);
    interrupted += poll(NULL, 0, 1) != 0;
    interrupted += nanosleep(&(struct timespec){0, 100000}, NULL) != 0;
    interrupted += epoll_wait(poller, &event, 1, 1) != 0;
  }
  printf("%d\n", interrupted);
}

static volatile sig_atomic_t urgent;
static void count_urgent(int number) { urgent += number == SIGURG; }

static void own_signal(void) {
  outer(100);
  const int was_default = signal(SIGURG, count_urgent) == SIG_DFL;
  spin(100);
  raise(SIGURG);
  printf("%d %d\n", was_default, urgent);
}

KEPT void read_clock(void) {
  struct timespec time;
  for (const long end = cpu_ms() + 200; cpu_ms() < end;) {
    for (int i = 0; i < 10000; ++i) clock_gettime(CLOCK_MONOTONIC, &time);
  }
}

// Runs `outer` of each library, one after another at the same address, which it prints.
static void libraries(void) {
  for (char** path = arguments; *path != NULL; ++path) {
    void* library = dlopen(*path, RTLD_NOW);
    void (*work)(long) = (void (*)(long))dlsym(library, "outer");
    if (getenv("THEN") != NULL && system(getenv("THEN")) != 0) exit(3);
    printf("%p\n", (void*)work);
    work(200);
    dlclose(library);
  }
}

// A function with a frame pointer that counts down, and its line in the map.
KEPT void run_jit(void) {
  static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};
  void* page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(page, code, sizeof code);
  char path[64];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  FILE* map = fopen(path, "w");
  fprintf(map, "%lx 100 an older one\n%lx %zx JS:*count down\n", (long)page, (long)page, sizeof code);
  fclose(map);
  puts(path);
  for (const long end = cpu_ms() + 200; cpu_ms() < end;) ((void (*)(long))page)(1000000);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static sem_t held;

KEPT void* hog(void* unused) {
  pthread_setname_np(pthread_self(), "hog");
  pthread_mutex_lock(&mutex);
  sem_post(&held);
  while (__atomic_load_n(&mutex.__data.__lock, __ATOMIC_RELAXED) != 2) usleep(100);
  usleep(50000);
  pthread_mutex_unlock(&mutex);  // the unlock
  STAY();
  return unused;
}

KEPT void contend(void) {
  sem_init(&held, 0, 0);
  for (int i = 0; i < 3; ++i) {
    pthread_t thread;
    pthread_create(&thread, NULL, hog, NULL);
    sem_wait(&held);
    pthread_mutex_lock(&mutex);  // the wait
    pthread_mutex_unlock(&mutex);
    pthread_join(thread, NULL);
  }
  printf("%p\n", (void*)&mutex);
}

static void pin(int cpu) {
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(cpu, &set);
  sched_setaffinity(0, sizeof set, &set);
}

static void* rival(void* name) {
  pthread_setname_np(pthread_self(), name);
  spin(300);
  return NULL;
}

static void* sleeper(void* unused) {
  pthread_setname_np(pthread_self(), "sleeper");
  for (int i = 0; i < 10; ++i) usleep(30000);
  return unused;
}

// Two threads share a core, one sleeps, and the first then moves between the two cores that it is given.
static void states(void) {
  pin(atoi(arguments[0]));
  pthread_t threads[3];
  for (int i = 0; i < 2; ++i) pthread_create(&threads[i], NULL, rival, "rival");
  pthread_create(&threads[2], NULL, sleeper, NULL);
  for (int i = 0; i < 3; ++i) pthread_join(threads[i], NULL);
  for (int i = 1; i <= 6; ++i) pin(atoi(arguments[i % 2]));
}

static void signalled(void) {
  signal(SIGUSR1, handler);
  raise(SIGUSR1);
  STAY();
}

static void as_other_user(void) {
  if (chdir("/") != 0 || setuid(65534) != 0) exit(3);
  outer(200);
}

static void deep(void) { recurse(atoi(arguments[0])); }
static void for_a_time(void) { outer(atol(arguments[0])); }

int main(int count, char** words) {
  static const struct {
    const char* name;
    void (*run)(void);
  } scenarios[] = {{"spin", for_a_time},
                   {"split", split},
                   {"deep", deep},
                   {"wide", wide},
                   {"signal", signalled},
                   {"small_stack", small_signal_stack},
                   {"coroutine", on_own_stack},
                   {"family", family},
                   {"waits", waits},
                   {"own_signal", own_signal},
                   {"clock", read_clock},
                   {"libraries", libraries},
                   {"jit", run_jit},
                   {"contend", contend},
                   {"states", states},
                   {"user", as_other_user}};
  arguments = words + 2;
  for (size_t i = 0; count > 1 && i < sizeof scenarios / sizeof *scenarios; ++i) {
    if (strcmp(words[1], scenarios[i].name) != 0) continue;
    scenarios[i].run();
    return 0;
  }
  return 2;
}
