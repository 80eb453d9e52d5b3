/* Calls of the C library whose arguments and partners are known. */
#include <fcntl.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <threads.h>

#include "common.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t condition_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static pthread_spinlock_t spin;
static pthread_barrier_t barrier;
static sem_t semaphore;
static _Atomic int waiter = 0;
static _Atomic int stage = 0;

static void* wait_for_each(void* unused) {
  waiter = gettid();
  pthread_mutex_lock(&mutex);
  stage = 1;
  pthread_rwlock_rdlock(&rwlock);
  stage = 2;
  sem_wait(&semaphore);
  pthread_mutex_lock(&condition_mutex);
  stage = 3;
  struct timespec far;
  clock_gettime(CLOCK_MONOTONIC, &far);
  far.tv_sec += 100;
  pthread_cond_clockwait(&condition, &condition_mutex, CLOCK_MONOTONIC, &far);
  stage = 4;
  pthread_spin_lock(&spin);
  pthread_barrier_wait(&barrier);
  return unused;
}

static void await_stage(int wanted) {
  while (stage < wanted) sleep_ms(1);
  wait_until_asleep(&waiter);
}

static void contended(void) {
  pthread_spin_init(&spin, 0);
  pthread_barrier_init(&barrier, NULL, 2);
  sem_init(&semaphore, 0, 0);
  pthread_mutex_lock(&mutex);
  pthread_rwlock_wrlock(&rwlock);
  pthread_spin_lock(&spin);
  const pthread_t thread = start_thread(wait_for_each, NULL);
  await_stage(0);
  pthread_mutex_unlock(&mutex);
  await_stage(1);
  pthread_rwlock_unlock(&rwlock);
  await_stage(2);
  sem_post(&semaphore);
  await_stage(3);
  pthread_cond_signal(&condition);
  /* The waiter is in the spin lock once it has used processor time since. */
  while (stage < 4) sleep_ms(1);
  clockid_t clock;
  pthread_getcpuclockid(thread, &clock);
  for (struct timespec used = {0}; used.tv_sec == 0 && used.tv_nsec < 30000000; sleep_ms(1)) {
    clock_gettime(clock, &used);
  }
  pthread_spin_unlock(&spin);
  pthread_barrier_wait(&barrier);
  pthread_join(thread, NULL);
  printf("%p %p %p %p %p %p\n", (void*)&mutex, (void*)&rwlock, (void*)&semaphore, (void*)&condition,
         (void*)&spin, (void*)&barrier);
}

static void uncontended(void) {
  pthread_spin_init(&spin, 0);
  sem_init(&semaphore, 0, 0);
  for (int i = 0; i < 10000; ++i) {
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
    pthread_rwlock_rdlock(&rwlock);
    pthread_rwlock_unlock(&rwlock);
    pthread_spin_lock(&spin);
    pthread_spin_unlock(&spin);
    sem_post(&semaphore);
    sem_wait(&semaphore);
    pthread_cond_signal(&condition);
  }
}

static mtx_t c11_mutex;

static int wait_in_c11(void* unused) {
  (void)unused;
  waiter = gettid();
  CHECK(mtx_lock(&c11_mutex) == thrd_success);
  return -5;
}

static void c11_threads(void) {
  thrd_t thread;
  int result = 0;
  CHECK(mtx_init(&c11_mutex, mtx_plain) == thrd_success && mtx_lock(&c11_mutex) == thrd_success);
  CHECK(thrd_create(&thread, wait_in_c11, NULL) == thrd_success);
  await_stage(0);
  CHECK(mtx_unlock(&c11_mutex) == thrd_success && thrd_join(thread, &result) == thrd_success && result == -5);
}

static void input_and_output(void) {
  static char bytes[5000];
  const int file = open("data", O_RDWR | O_CREAT, 0600);
  CHECK(write(file, bytes, 4321) == 4321 && pread(file, bytes, sizeof bytes, 321) == 4000);
  CHECK(open("absent", O_RDONLY) == -1);
  FILE* stream = fopen("data", "r");
  CHECK(stream != NULL && fread(bytes, 10, 30, stream) == 30 && fclose(stream) == 0);
  int ends[2];
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0 && send(ends[0], bytes, 77, 0) == 77);
  struct pollfd readable = {ends[1], POLLIN, 0};
  CHECK(poll(&readable, 1, 1000) == 1 && recv(ends[1], bytes, sizeof bytes, 0) == 77);
  CHECK(select(0, NULL, NULL, NULL, &(struct timeval){0, 1000}) == 0);
  struct epoll_event event;
  CHECK(epoll_wait(epoll_create1(0), &event, 1, 1) == 0);
  CHECK(munmap(mmap(NULL, 123456, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 123456) == 0);
  sleep_ms(30);
  const pid_t child = fork();
  if (child == 0) execlp("true", "true", (char*)NULL);
  CHECK(waitpid(child, NULL, 0) == child);
  printf("%d %d\n", file, child);
}

int main(int argc, char** argv) {
  (void)argc;
  static const struct scenario all[] = {{"contended", contended},
                                        {"uncontended", uncontended},
                                        {"io", input_and_output},
                                        {"c11", c11_threads},
                                        {0}};
  return run_scenario(argv, all);
}
