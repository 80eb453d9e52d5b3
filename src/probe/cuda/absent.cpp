// What the driver loads when Timeloom was built without CUPTI's headers.
#include "probe/core/process.h"

extern "C" TIMELOOM_SHARED int InitializeInjection() {
  timeloom::probe::count_loss(timeloom::wire::Loss::cuda_probe_missing);
  return 1;
}
