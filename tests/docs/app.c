/* What the docs call ./app: steps with a kernel each, on the stand-in for CUDA, and with a barrier. */
#include <dlfcn.h>
#include <mpi.h>

#include "../programs/common.h"

int main(int count, char** words) {
  MPI_Init(&count, &words);
  void (*launch_and_wait)(void) = NULL;
  *(void**)&launch_and_wait = dlsym(dlopen(CUDA_MODULE, RTLD_NOW), "step");
  for (int step = 0; step < 20; ++step) {
    TIMELOOM_SCOPE("step");
    sleep_ms(2);
    launch_and_wait();
    MPI_Barrier(MPI_COMM_WORLD);
  }
  return MPI_Finalize();
}
