#include "../cuda/gpu.h"
#include "module.h"

void step() {
  static const Gpu gpu;
  gpu.use();
  gpu.spin(2 * microsecond);
  check(cuCtxSynchronize());
}
