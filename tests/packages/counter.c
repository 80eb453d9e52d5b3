/* Prints how many ranges a recording has. */
#include <stdio.h>
#include <timeloom/reader.h>

int main(int count, const char* const* words) {
  timeloom_trace* trace = timeloom_open(words + 1, (size_t)count - 1);
  timeloom_table* table = trace != NULL ? timeloom_query(trace, "SELECT name FROM ranges") : NULL;
  if (table == NULL) return 1;
  printf("%lld\n", (long long)timeloom_next(table));
  timeloom_close_table(table);
  timeloom_close(trace);
  return 0;
}
