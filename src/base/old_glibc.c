/* What the static libraries of a newer system take from its glibc, for the packages that run on 2.28. */
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier) */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>

/* The headers have declared these already, so only the assembler can hide them. */
__asm__(
    ".hidden __libc_single_threaded, arc4random, arc4random_buf, _dl_find_object\n"
    ".hidden pthread_cond_clockwait, pthread_mutex_clocklock");

/* NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): glibc's names */
char __libc_single_threaded = 0;

void arc4random_buf(void* buffer, size_t size) {
  for (char* next = buffer; next < (char*)buffer + size;) {
    const ssize_t got = getrandom(next, size - (size_t)(next - (char*)buffer), 0);
    if (got < 0 && errno != EINTR) abort();
    if (got > 0) next += got;
  }
}

uint32_t arc4random(void) {
  uint32_t word = 0;
  arc4random_buf(&word, sizeof word);
  return word;
}

/* A step of the wall clock then makes one wait too short or too long. */
static struct timespec on_wall_clock(clockid_t clock, const struct timespec* deadline) {
  enum { second = 1000000000 };
  struct timespec now, wall;
  clock_gettime(clock, &now);
  clock_gettime(CLOCK_REALTIME, &wall);
  const long nanos = wall.tv_nsec + deadline->tv_nsec - now.tv_nsec + second;
  return (struct timespec){wall.tv_sec + (deadline->tv_sec - now.tv_sec) + nanos / second - 1,
                           nanos % second};
}

int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                           const struct timespec* deadline) {
  const struct timespec wall = on_wall_clock(clock, deadline);
  return pthread_cond_timedwait(condition, mutex, &wall);
}

int pthread_mutex_clocklock(pthread_mutex_t* mutex, clockid_t clock, const struct timespec* deadline) {
  const struct timespec wall = on_wall_clock(clock, deadline);
  return pthread_mutex_timedlock(mutex, &wall);
}

struct search {
  uintptr_t address;
  const void* frame_index;
};

static int search_library(struct dl_phdr_info* library, size_t size, void* data) {
  struct search* search = data;
  int holds_it = 0;
  (void)size;
  search->frame_index = NULL;
  for (const ElfW(Phdr)* segment = library->dlpi_phdr; segment < library->dlpi_phdr + library->dlpi_phnum;
       ++segment) {
    const uintptr_t start = library->dlpi_addr + segment->p_vaddr;
    if (segment->p_type == PT_LOAD && search->address - start < segment->p_memsz) holds_it = 1;
    if (segment->p_type == PT_GNU_EH_FRAME) search->frame_index = (const void*)start;
  }
  return holds_it;
}

/* The unwinder of exceptions reads only this field. */
int _dl_find_object(void* address, struct dl_find_object* result) {
  struct search search = {(uintptr_t)address, NULL};
  if (dl_iterate_phdr(search_library, &search) == 0) return -1;
  *result = (struct dl_find_object){.dlfo_eh_frame = (void*)search.frame_index};
  return 0;
}
/* NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming) */
