#include "stand_in/cublas.h"

#include <cerrno>

// NOLINTBEGIN(readability-identifier-naming): they must look like NVIDIA's
Complex cublasZdotu(double real, double imaginary) { return {2 * real, 3 * imaginary}; }
int cublasGetVersion() { return 13; }
void cublasCallBack(void (*function)()) { function(); }

long cublasManyArguments(long a, long b, long c, long d, long e, long f, double g, float h, Many rest) {
  long sum = a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + static_cast<long>(cublasZdotu(g, h).imaginary + g);
  for (const long value : rest.values) sum = sum * 3 + value;
  errno = EDOM;
  return sum;
}
// NOLINTEND(readability-identifier-naming)
