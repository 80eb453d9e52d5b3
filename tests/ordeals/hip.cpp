#include "../../examples/hip/example.h"
#include "module.h"

void step() {
  static bool is_first = true;
  static const example::Kernel kernel;
  // Setting it up has launched it once.
  if (!is_first) kernel.launch(1);
  is_first = false;
  example::check(hipDeviceSynchronize());
}
