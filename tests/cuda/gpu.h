// What the CUDA test programs share. They use only the driver's API, so they run on the stand-in and on a
// GPU.
#pragma once

#include <cuda.h>
#include <cudaProfiler.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <source_location>
#include <utility>

inline void check(CUresult result, std::source_location at = std::source_location::current()) {
  if (result == CUDA_SUCCESS) return;
  std::fprintf(stderr, "%s:%u: CUDA error %d\n", at.file_name(), at.line(), result);
  _exit(99);
}

// spin(unsigned long long) takes that many nanoseconds, as does the kernel that looks like NCCL's.
// touch(char*) writes a byte of each 4 KiB, one for each block.
#define SPINNING(name)                                                                           \
  ".visible .entry " name                                                                        \
  "(.param .u64 length) {\n"                                                                     \
  "  .reg .u64 %until, %now; .reg .pred %more;\n"                                                \
  "  ld.param.u64 %until, [length]; mov.u64 %now, %globaltimer; add.u64 %until, %until, %now;\n" \
  "again:\n"                                                                                     \
  "  mov.u64 %now, %globaltimer; setp.lt.u64 %more, %now, %until; @%more bra again;\n"           \
  "  ret;\n"                                                                                     \
  "}\n"

inline constexpr const char* kernels_ptx =
    ".version 6.4\n.target sm_70\n.address_size 64\n" SPINNING("_Z4spiny") SPINNING("ncclDevKernel_Generic")
    ".visible .entry _Z5touchPc(.param .u64 bytes) {\n"
    "  .reg .u64 %at; .reg .u32 %block;\n"
    "  ld.param.u64 %at, [bytes]; mov.u32 %block, %ctaid.x; mad.wide.u32 %at, %block, 4096, %at;\n"
    "  st.u8 [%at], %block;\n"
    "  ret;\n"
    "}\n";

inline constexpr uint64_t microsecond = 1000;
inline constexpr uint64_t millisecond = 1'000'000;

struct Gpu {
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction spinning = nullptr;

  explicit Gpu(int index = 0) {
    CUdevice device = 0;
    check(cuInit(0));
    check(cuDeviceGet(&device, index));
    check(cuDevicePrimaryCtxRetain(&context, device));
    use();
    check(cuModuleLoadData(&module, kernels_ptx));
    spinning = function("_Z4spiny");
  }

  void use() const { check(cuCtxSetCurrent(context)); }

  CUfunction function(const char* name) const {
    CUfunction found = nullptr;
    check(cuModuleGetFunction(&found, module, name));
    return found;
  }

  static void launch(CUfunction kernel, uint64_t argument, CUstream stream = nullptr, unsigned blocks = 1) {
    std::array<void*, 1> arguments = {&argument};
    check(cuLaunchKernel(kernel, blocks, 1, 1, 32, 2, 1, 1024, stream, arguments.data(), nullptr));
  }

  void spin(uint64_t nanoseconds, CUstream stream = nullptr, unsigned blocks = 1) const {
    launch(spinning, nanoseconds, stream, blocks);
  }
};

struct Range {
  explicit Range(const char* name) { nvtxRangePushA(name); }
  Range(const Range&) = delete;
  Range& operator=(const Range&) = delete;
  ~Range() { nvtxRangePop(); }
};

inline CUstream make_stream(unsigned flags = CU_STREAM_NON_BLOCKING, int priority = 0) {
  CUstream stream = nullptr;
  check(cuStreamCreateWithPriority(&stream, flags, priority));
  return stream;
}
