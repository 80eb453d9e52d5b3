#include "../cuda/stand_in/cublas.h"

#include "module.h"

void step() { cublasZdotu(1, 2); }
