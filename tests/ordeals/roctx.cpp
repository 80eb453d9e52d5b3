#include "module.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int roctxRangePushA(const char* name);
extern "C" int roctxRangePop();
// NOLINTEND(readability-identifier-naming)

void step() {
  roctxRangePushA("unit");
  roctxRangePop();
}
