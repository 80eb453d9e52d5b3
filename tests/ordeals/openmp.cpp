#include "module.h"

void step() {
  int threads = 0;
#pragma omp parallel num_threads(2) reduction(+ : threads)
  ++threads;
  require(threads == 2);
}
