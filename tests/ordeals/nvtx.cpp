#include <nvtx3/nvToolsExt.h>

#include "module.h"

void step() {
  nvtxRangePushA("unit");
  nvtxRangePop();
}
