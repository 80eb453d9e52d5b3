#include <mpi.h>

#include "module.h"

void step() {
  static int level = 0;
  static const int result = MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &level);
  require(result == MPI_SUCCESS && MPI_Barrier(MPI_COMM_WORLD) == MPI_SUCCESS);
}
