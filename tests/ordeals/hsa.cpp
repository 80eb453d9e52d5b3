#include "module.h"

void step() {
  static const int started = function_from<int()>("HSA_LIBRARY", "hsa_init")();
  static auto* const describe = function_from<int(int, const char**)>("HSA_LIBRARY", "hsa_status_string");
  const char* text = nullptr;
  require(started == 0 && describe(0, &text) == 0);
}
