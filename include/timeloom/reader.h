/* Reads Timeloom's recordings, and all that Timeloom imports, as tables. Link with -ltimeloom-reader.
 * SPDX-License-Identifier: Apache-2.0
 *
 *   const char* path = "run.tloom";
 *   timeloom_trace* trace = timeloom_open(&path, 1);
 *   timeloom_table* table = timeloom_read(trace, "kernels", INT64_MIN, INT64_MAX);
 *   for (int64_t rows; (rows = timeloom_next(table)) > 0;) {
 *     const int64_t* starts = timeloom_values(table, 0);
 *     ...
 *   }
 *   timeloom_close_table(table);
 *   timeloom_close(trace);
 *
 * Functions are only ever added, and tables may gain columns, so find a column by its name. A trace and its
 * tables are for one thread at a time. They may be closed in any order. A function that fails returns NULL or
 * -1, and so does one that is given NULL.
 */
#ifndef TIMELOOM_READER_H
#define TIMELOOM_READER_H

#include <stddef.h>
#include <stdint.h>

/* NOLINTBEGIN(modernize-*): this is also C. */
#ifdef __cplusplus
extern "C" {
#endif

typedef struct timeloom_trace timeloom_trace;
typedef struct timeloom_table timeloom_table;

/* What the values of a column are. */
enum {
  TIMELOOM_INTEGER = 1, /* int64_t */
  TIMELOOM_REAL = 2,    /* double */
  TIMELOOM_TEXT = 3     /* int64_t, a code for timeloom_text() */
};

const char* timeloom_version(void);
/* The cause and the fix of this thread's last failure. */
const char* timeloom_error(void);

/* Files or folders, as one run. */
timeloom_trace* timeloom_open(const char* const* paths, size_t count);
void timeloom_close(timeloom_trace* trace);

/* A table that `timeloom query --schema` lists, or a report such as "cuda_gpu_kern_sum:base". Of a table of
 * events, it gives those that overlap the time from `start` to `end`, in no promised order and in bounded
 * memory. */
timeloom_table* timeloom_read(timeloom_trace* trace, const char* name, int64_t start, int64_t end);
timeloom_table* timeloom_query(timeloom_trace* trace, const char* sql);
void timeloom_close_table(timeloom_table* table);

int timeloom_column_count(const timeloom_table* table);
const char* timeloom_column_name(const timeloom_table* table, int column);
int timeloom_column_kind(const timeloom_table* table, int column);

/* Moves to the next batch and returns its number of rows, or 0 at the end. */
int64_t timeloom_next(timeloom_table* table);
/* An item for each row of the batch, valid until timeloom_next(). A row whose byte is 0 has no value. */
const void* timeloom_values(timeloom_table* table, int column);
const uint8_t* timeloom_present(timeloom_table* table, int column);

/* UTF-8 with a 0 after it, valid until the table is closed. Within a table, equal codes are equal text. */
const char* timeloom_text(timeloom_table* table, int64_t code);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
