/* What the programs of all four APIs share. Each does the same numbered steps, and can end in each way. */
#pragma once

#include <signal.h>
#include <stdint.h>
#include <sys/resource.h>

#include "../programs/common.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* A step has the range "step", and in it two pieces of work and a wait for them. Where the API has labels,
   "outer" holds both pieces and "inner" the first. */
static void set_up(void);
static void step(long number);
/* Starts work that is not over when this returns. */
static void leave_work_in_flight(void);
/* Prints a checksum of what the device has made. */
static void print_result(void);
static void tear_down(void);

static inline void print_checksum(const void* data, size_t size) {
  uint64_t sum = 14695981039346656037U;
  for (size_t i = 0; i < size; ++i) sum = (sum ^ ((const unsigned char*)data)[i]) * 1099511628211U;
  printf("checksum %016llx\n", (unsigned long long)sum);
  fflush(stdout);
}

static inline int is_argument(int place, const char* word) {
  for (int i = 0; i < place; ++i) {
    if (arguments[i] == NULL) return 0;
  }
  return arguments[place] != NULL && strcmp(arguments[place], word) == 0;
}

/* Arguments: how many, and then how to end, or "slowly". */
static void steps(void) {
  const struct rlimit no_core = {0, 0};
  setrlimit(RLIMIT_CORE, &no_core);
  set_up();
  for (long number = 0; number < number_argument(0); ++number) {
    if (is_argument(1, "slowly")) sleep_ms(20);
    TIMELOOM_SCOPE("step");
    step(number);
  }
  if (is_argument(1, "kill")) kill(getpid(), SIGKILL);
  static char* volatile read_only = "text";
  if (is_argument(1, "fault")) *read_only = 0;
  if (is_argument(1, "abort")) abort();
  if (is_argument(1, "_exit")) _exit(7);
  if (is_argument(1, "busy")) {
    leave_work_in_flight();
    _exit(0);
  }
  print_result();
  tear_down();
}

static inline void tearing_down_early(void) {
  set_up();
  step(0);
  leave_work_in_flight();
  tear_down();
  say("destroyed\n");
}
