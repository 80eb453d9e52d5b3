#include <timeloom/annotate.h>

int plugin_answer(void) {
  TIMELOOM_SCOPE("in the plugin");
  return 42;
}
