/* Ranges with names that are awkward, or very many. */
#include "common.h"

static void given(void) {
  for (char** name = arguments; *name != NULL; ++name) make_ranges(*name, 1);
}

/* One buffer holds them all in turn, and each is open while the next is made. */
static void distinct(void) {
  char name[32];
  for (long i = 0; i < number_argument(0); i += 2) {
    snprintf(name, sizeof name, "op, seq = %ld", i);
    timeloom_begin(name);
    snprintf(name, sizeof name, "op, seq = %ld", i + 1);
    make_ranges(name, 1);
    timeloom_end();
  }
  if (arguments[1] != NULL) given();
}

static void repeated(void) { make_ranges("again", number_argument(0)); }

int main(int argc, char** argv) {
  (void)argc;
  static const struct scenario all[] = {
      {"given", given}, {"distinct", distinct}, {"repeated", repeated}, {0}};
  return run_scenario(argv, all);
}
