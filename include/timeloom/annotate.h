/* Timeloom annotations for C and C++. Copy this file into your project: there is nothing to link.
 * SPDX-License-Identifier: Apache-2.0
 *
 *   TIMELOOM_SCOPE("solve");            a range from here to the end of the block
 *   TIMELOOM_MARK("checkpoint");        a moment
 *   TIMELOOM_COUNTER("queue", length);  a value over time
 *   TIMELOOM_PROGRESS("request");       one unit of useful work is done
 *
 * The macros take string literals. For names made at run time there are timeloom_begin(name),
 * timeloom_end(), timeloom_mark(name) and timeloom_counter(name, value).
 *
 * Under `timeloom launch`, a program can take recordings of itself with timeloom_start_recording(name) and
 * timeloom_stop_recording(). timeloom_save_recording(name) saves what a flight recorder holds.
 *
 * With no recorder, each costs one predictable branch. With TIMELOOM_DISABLE defined, or on a system other
 * than Linux, they compile to nothing. All are safe in any thread and in signal handlers.
 */
#ifndef TIMELOOM_ANNOTATE_H
#define TIMELOOM_ANNOTATE_H

#include <stddef.h>
#include <stdint.h>

/* NOLINTBEGIN(modernize-*): this is also C. */

/* One for each use of a macro. `state` is the recorder's. */
struct timeloom_site {
  const char* name;
  const void* state;
};

enum timeloom_request { TIMELOOM_START_RECORDING, TIMELOOM_STOP_RECORDING, TIMELOOM_SAVE_RECORDING };

/* All that a program knows of Timeloom. Entries are only ever added at the end, and `size` tells how many
 * bytes are there. The recorder may switch `enabled` at any time, and the functions stay safe to call. */
struct timeloom_api {
  uint32_t enabled;
  uint32_t size;
  void (*begin_site)(struct timeloom_site* site);
  void (*begin)(const char* name);
  void (*end)(void);
  void (*mark)(const char* name);
  void (*counter)(const char* name, double value);
  void (*progress)(const char* name);
  /* A range that need not nest. It is stopped by the id that starting it gave. */
  uint64_t (*start)(const char* name);
  void (*stop)(uint64_t id);
  int (*request)(enum timeloom_request what, const char* output);
};

/* The recorder's library carries this ELF note, which leads to its table. A symbol would need -ldl, or
 * would be missed by programs that are not position independent. */
#define TIMELOOM_NOTE_NAME "Timeloom"
#define TIMELOOM_NOTE_TYPE 1

#if defined(__linux__) && defined(__GNUC__) && defined(__LP64__) && !defined(TIMELOOM_DISABLE)

#ifdef __cplusplus
#define TIMELOOM_CAST_(type, value) static_cast<type>(value)
#define TIMELOOM_NULL_ nullptr
extern "C" {
#else
#define TIMELOOM_CAST_(type, value) ((type)(value))
#define TIMELOOM_NULL_ NULL
#endif

/* The start of struct dl_phdr_info, and Elf64_Phdr. <link.h> would bring hundreds of macros with it. */
struct timeloom_segment_ {
  uint32_t type, flags;
  uint64_t offset, address, physical_address, file_size, size, alignment;
};
struct timeloom_library_ {
  const char* base;
  const char* name;
  const struct timeloom_segment_* segments;
  uint16_t segment_count;
};
typedef int (*timeloom_visit_)(struct timeloom_library_*, size_t, void*);
extern int timeloom_each_library_(timeloom_visit_, void*) __asm__("dl_iterate_phdr");

static const struct timeloom_api timeloom_absent_ = {0,
                                                     0,
                                                     TIMELOOM_NULL_,
                                                     TIMELOOM_NULL_,
                                                     TIMELOOM_NULL_,
                                                     TIMELOOM_NULL_,
                                                     TIMELOOM_NULL_,
                                                     TIMELOOM_NULL_,
                                                     TIMELOOM_NULL_,
                                                     TIMELOOM_NULL_,
                                                     TIMELOOM_NULL_};

/* Weak and hidden: one for each program or shared library, however many files include this. */
extern __attribute__((weak, visibility("hidden"))) const struct timeloom_api* timeloom_api_;
extern __attribute__((weak, visibility("hidden"))) int timeloom_searched_;
/* NOLINTBEGIN(misc-definitions-in-headers) */
const struct timeloom_api* timeloom_api_ = &timeloom_absent_;
int timeloom_searched_ = 0;
/* NOLINTEND(misc-definitions-in-headers) */

static int timeloom_search_library_(struct timeloom_library_* library, size_t size, void* unused) {
  uint16_t i;
  (void)size;
  (void)unused;
  if (!library->base) return 0;
  for (i = 0; i < library->segment_count; ++i) {
    const struct timeloom_segment_* segment = &library->segments[i];
    uint64_t at = 0;
    if (segment->type != 4 || segment->alignment != 4) continue;
    while (at + 28 <= segment->size) {
      const char* note = library->base + segment->address + at;
      uint32_t header[3]; /* the size of the name, the size of the content, the type */
      int32_t distance;
      __builtin_memcpy(header, note, sizeof header);
      if (header[0] == sizeof TIMELOOM_NOTE_NAME && header[2] == TIMELOOM_NOTE_TYPE &&
          __builtin_memcmp(note + 12, TIMELOOM_NOTE_NAME, sizeof TIMELOOM_NOTE_NAME) == 0) {
        const struct timeloom_api* (*get_table)(void);
        const char* function;
        __builtin_memcpy(&distance, note + 24, sizeof distance);
        function = note + 24 + distance;
        __builtin_memcpy(TIMELOOM_CAST_(void*, &get_table), TIMELOOM_CAST_(const void*, &function),
                         sizeof function);
        timeloom_api_ = get_table();
        return 1;
      }
      at += 12 + (header[0] + UINT64_C(3)) / 4 * 4 + (header[1] + UINT64_C(3)) / 4 * 4;
    }
  }
  return 0;
}

/* The priority puts this before the constructors of ordinary globals, which may use scopes. */
static __attribute__((constructor(101))) void timeloom_connect_(void) {
  if (timeloom_searched_) return;
  timeloom_searched_ = 1;
  timeloom_each_library_(timeloom_search_library_, TIMELOOM_NULL_);
}

/* Whether annotations are being recorded now. Use it to skip the work of building a name. */
static __inline__ int timeloom_enabled(void) {
  return __builtin_expect(__atomic_load_n(&timeloom_api_->enabled, __ATOMIC_RELAXED), 0) != 0;
}

/* Begins a range on this thread. The name is copied. */
static __inline__ void timeloom_begin(const char* name) {
  if (timeloom_enabled()) timeloom_api_->begin(name);
}

/* Ends this thread's innermost range. */
static __inline__ void timeloom_end(void) {
  if (timeloom_enabled()) timeloom_api_->end();
}

static __inline__ void timeloom_mark(const char* name) {
  if (timeloom_enabled()) timeloom_api_->mark(name);
}

static __inline__ void timeloom_counter(const char* name, double value) {
  if (timeloom_enabled()) timeloom_api_->counter(name, value);
}

static __inline__ void timeloom_progress(const char* name) {
  if (timeloom_enabled()) timeloom_api_->progress(name);
}

static __inline__ int timeloom_request_(enum timeloom_request what, const char* output) {
  return timeloom_api_->size > offsetof(struct timeloom_api, request) ? timeloom_api_->request(what, output)
                                                                      : -1;
}

/* These wait until it is done, and then give 0. They give -1 with no recorder, or if that refuses, and says
 * why on its stderr. `output` is a name as for -o, or NULL for the next free one. */
static __inline__ int timeloom_start_recording(const char* output) {
  return timeloom_request_(TIMELOOM_START_RECORDING, output);
}

static __inline__ int timeloom_stop_recording(void) {
  return timeloom_request_(TIMELOOM_STOP_RECORDING, TIMELOOM_NULL_);
}

static __inline__ int timeloom_save_recording(const char* output) {
  return timeloom_request_(TIMELOOM_SAVE_RECORDING, output);
}

static __inline__ int timeloom_enter_(struct timeloom_site* site) {
  if (!timeloom_enabled()) return 0;
  timeloom_api_->begin_site(site);
  return 1;
}

static __inline__ void timeloom_leave_(const int* entered) {
  if (*entered) timeloom_api_->end();
}

#ifdef __cplusplus
}
#endif

/* The cleanup attribute also runs when a C++ exception leaves the block. */
#define TIMELOOM_SCOPE_AS_(name, id)                                                \
  static struct timeloom_site timeloom_site_##id = {"" name, TIMELOOM_NULL_};       \
  const int timeloom_scope_##id __attribute__((cleanup(timeloom_leave_), unused)) = \
      timeloom_enter_(&timeloom_site_##id)
#define TIMELOOM_SCOPE_AT_(name, id) TIMELOOM_SCOPE_AS_(name, id)
#define TIMELOOM_SCOPE(name) TIMELOOM_SCOPE_AT_(name, __COUNTER__)

#else

#define TIMELOOM_CAST_(type, value) (value)
#define timeloom_enabled() 0
#define timeloom_begin(name) ((void)sizeof(name))
#define timeloom_end() ((void)0)
#define timeloom_mark(name) ((void)sizeof(name))
#define timeloom_counter(name, value) ((void)sizeof(name), (void)sizeof(value))
#define timeloom_progress(name) ((void)sizeof(name))
#define TIMELOOM_SCOPE(name) ((void)sizeof("" name))

static __inline int timeloom_refused_(size_t unused) { return (void)unused, -1; }
#define timeloom_start_recording(output) timeloom_refused_(sizeof(output))
#define timeloom_stop_recording() timeloom_refused_(0)
#define timeloom_save_recording(output) timeloom_refused_(sizeof(output))

#endif

#define TIMELOOM_MARK(name) timeloom_mark("" name)
#define TIMELOOM_COUNTER(name, value) timeloom_counter("" name, TIMELOOM_CAST_(double, value))
#define TIMELOOM_PROGRESS(name) timeloom_progress("" name)

/* NOLINTEND(modernize-*) */

#endif
