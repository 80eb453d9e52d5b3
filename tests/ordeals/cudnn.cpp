#include "module.h"

void step() {
  static auto* const create = function_from<int(void**)>("CUDNN_LIBRARY", "cudnnCreateTensorDescriptor");
  static auto* const destroy = function_from<int(void*)>("CUDNN_LIBRARY", "cudnnDestroyTensorDescriptor");
  void* tensor = nullptr;
  require(create(&tensor) == 0 && destroy(tensor) == 0);
}
