#include <Kokkos_Core.hpp>

#include "module.h"

void step() {
  if (!Kokkos::is_initialized()) Kokkos::initialize();
  Kokkos::parallel_for("unit", 1, [](int) {});
}
