#include "module.h"

void step() {
  static auto* const start = function_from<int()>("NCCL_LIBRARY", "ncclGroupStart");
  static auto* const end = function_from<int()>("NCCL_LIBRARY", "ncclGroupEnd");
  require(start() == 0 && end() == 0);
}
