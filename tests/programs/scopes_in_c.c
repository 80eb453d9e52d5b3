#include <timeloom/annotate.h>

int scopes_in_c(void) {
  for (int i = 0;; ++i) {
    TIMELOOM_SCOPE("in C");
    if (i == 1) return i;
  }
}
