/* Prints some tables of a trace through reader.h, and checks that wrong calls fail. */
#include <stdio.h>
#include <string.h>
#include <timeloom/reader.h>

static int column_named(const timeloom_table* table, const char* name) {
  for (int column = 0; column < timeloom_column_count(table); ++column) {
    if (strcmp(timeloom_column_name(table, column), name) == 0) return column;
  }
  return -1;
}

static void print(const char* title, timeloom_table* table) {
  const int name = column_named(table, "name");
  const int duration = column_named(table, "duration");
  for (int64_t rows = 0; (rows = timeloom_next(table)) > 0;) {
    const int64_t* names = timeloom_values(table, name);
    const int64_t* durations = timeloom_values(table, duration);
    for (int64_t row = 0; row < rows; ++row) {
      printf("%s: name=%s duration=", title, timeloom_text(table, names[row]));
      timeloom_present(table, duration)[row] ? printf("%ld\n", durations[row]) : printf("(none)\n");
    }
  }
  timeloom_close_table(table);
}

int main(int count, char** words) {
  const char* absent = "absent";
  if (timeloom_next(timeloom_read(timeloom_open(&absent, 1), "kernels", 0, 0)) != -1) return 1;
  if (strstr(timeloom_error(), "cannot open absent") == NULL) return 2;

  timeloom_trace* trace = timeloom_open((const char* const*)words + 1, (size_t)count - 1);
  timeloom_table* all = timeloom_read(trace, "kernels", INT64_MIN, INT64_MAX);
  timeloom_table* window = timeloom_read(trace, "kernels", 19000, 25000);
  timeloom_table* query = timeloom_query(trace, "SELECT name, NULL AS duration FROM ranges");
  timeloom_close(trace);
  if (timeloom_column_kind(all, column_named(all, "name")) != TIMELOOM_TEXT) return 3;
  if (timeloom_values(all, 99) != NULL || timeloom_text(all, 99) != NULL) return 4;
  print("kernels", all);
  print("window", window);
  print("query", query);
  return 0;
}
