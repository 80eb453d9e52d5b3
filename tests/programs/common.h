/* What the test programs share. Each has several scenarios, chosen by its first argument. */
#pragma once

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <timeloom/annotate.h>
#include <unistd.h>

#define CHECK(condition)                                                      \
  do {                                                                        \
    if (!(condition)) {                                                       \
      fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition); \
      _exit(99);                                                              \
    }                                                                         \
  } while (0)

struct scenario {
  const char* name;
  void (*run)(void);
};

/* The arguments after the scenario's name. */
static char** arguments;

static inline long number_argument(int place) { return strtol(arguments[place], NULL, 10); }

static inline int run_scenario(char** argv, const struct scenario* scenarios) {
  CHECK(argv[1] != NULL);
  arguments = argv + 2;
  while (scenarios->name != NULL && strcmp(scenarios->name, argv[1]) != 0) ++scenarios;
  CHECK(scenarios->name != NULL);
  scenarios->run();
  return 0;
}

static inline void make_ranges(const char* name, long count) {
  for (long i = 0; i < count; ++i) {
    timeloom_begin(name);
    timeloom_end();
  }
}

static inline void sleep_ms(long milliseconds) {
  struct timespec length = {milliseconds / 1000, milliseconds % 1000 * 1000000};
  while (nanosleep(&length, &length) != 0) {
  }
}

/* A line that the test waits for. It is safe in a signal handler. */
static inline void say(const char* line) {
  if (write(STDOUT_FILENO, line, strlen(line)) < 0) _exit(99);
}

/* Until the test sends a line or closes the input. */
static inline void wait_for_test(void) {
  for (char c = 0; c != '\n' && read(STDIN_FILENO, &c, 1) != 0;) {
  }
}

static inline pthread_t start_thread(void* (*routine)(void*), void* argument) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, routine, argument) == 0);
  return thread;
}

/* Until the kernel has this thread of ours asleep in a system call. */
static inline void wait_until_asleep(const _Atomic int* tid) {
  char line[256] = "";
  while (strstr(line, ") S ") == NULL) {
    sleep_ms(2);
    snprintf(line, sizeof line, "/proc/self/task/%d/stat", *tid);
    FILE* file = fopen(line, "r");
    if (file == NULL) continue;
    CHECK(fgets(line, sizeof line, file) != NULL);
    fclose(file);
  }
}
