/* Threads, a condition, a child and some work, since glibc has changed all of those. */
#include <gnu/libc-version.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <timeloom/annotate.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static int steps;

static void* work(void* unused) {
  for (int step = 0; step < 10; ++step) {
    TIMELOOM_SCOPE("step");
    for (volatile int i = 0; i < 20000000; ++i) {
    }
    pthread_mutex_lock(&lock);
    ++steps;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&lock);
  }
  usleep(50000);
  return unused;
}

int main(void) {
  printf("glibc %s\n", gnu_get_libc_version());
  fflush(stdout);
  pthread_t worker;
  pthread_mutex_lock(&lock);
  pthread_create(&worker, NULL, work, NULL);
  while (steps < 10) pthread_cond_wait(&changed, &lock);
  pthread_mutex_unlock(&lock);
  pthread_join(worker, NULL);
  if (fork() == 0) {
    TIMELOOM_SCOPE("in a child");
    return 0;
  }
  wait(NULL);
  return 0;
}
