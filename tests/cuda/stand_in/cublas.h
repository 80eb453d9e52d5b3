// Functions with the shapes of arguments and results that cuBLAS and cuDNN have, which the real ones cannot
// show without a GPU.
#pragma once

#include <array>

// NOLINTBEGIN(readability-identifier-naming): they must look like NVIDIA's
extern "C" {
// Passed on the stack, as 28 separate arguments would be.
struct Many {
  std::array<long, 28> values;
};
struct Complex {
  double real;
  double imaginary;
};

long cublasManyArguments(long a, long b, long c, long d, long e, long f, double g, float h, Many rest);
Complex cublasZdotu(double real, double imaginary);
int cublasGetVersion();
void cublasCallBack(void (*function)());
}
// NOLINTEND(readability-identifier-naming)
