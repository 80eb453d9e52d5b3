// Prints what the library answers, which must be the same with and without hooks. It is also built as a
// plugin.
#include <dlfcn.h>
#include <execinfo.h>

#include <cerrno>
#include <cstdio>
#include <numeric>

#include "stand_in/cublas.h"

namespace {

int depth_of_stack() {
  std::array<void*, 256> frames{};
  return backtrace(frames.data(), frames.size());
}

int depth_inside = 0;
Complex (*volatile in_data)(double, double) = cublasZdotu;

}  // namespace

extern "C" int use_blas() {
  Many many{};
  std::iota(many.values.begin(), many.values.end(), 100);
  errno = 0;
  const long sum = cublasManyArguments(1, 2, 3, 4, 5, 6, 7.0, 8.0F, many);
  std::printf("%ld %d\n", sum, errno);
  void* library = dlopen("libcublas.so.13", RTLD_NOW | RTLD_NOLOAD);
  for (const auto function :
       {+cublasZdotu, +in_data, reinterpret_cast<decltype(&cublasZdotu)>(dlsym(library, "cublasZdotu"))}) {
    std::printf("%g %g\n", function(1.5, 2.5).real, function(1.5, 2.5).imaginary);
  }
  Dl_info place{};
  dladdr(dlsym(library, "cublasGetVersion"), &place);
  std::printf("%s %d\n", place.dli_fname, dlsym(RTLD_DEFAULT, "cublasAbsent") == nullptr ? 1 : 0);
  cublasCallBack([] { depth_inside = depth_of_stack(); });
  std::printf("unwinds: %d\n", depth_inside >= depth_of_stack() ? 1 : 0);
  return std::fflush(stdout);
}

int main() { return use_blas(); }
