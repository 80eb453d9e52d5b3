#include "record/sources.h"

#include <algorithm>
#include <array>

#include "wire/session.h"

namespace timeloom::record {
namespace {

constexpr auto sources = std::to_array<Source>({
    {"nvtx", "NVTX ranges, marks and payloads", true, "libtimeloom-nvtx.so", wire::nvtx_variable,
     "The program made no NVTX call, was built with NVTX_DISABLE, or the domain filter left none."},
    {"osrt", "locks, I/O, sleeps, threads and processes", true, "libtimeloom-osrt.so", nullptr,
     "No call of the C library took as long as --osrt-threshold, or the program makes its own system calls."},
    {"cuda", "CUDA calls, kernels and copies", true},
    {"nccl", "NCCL collectives"},
    {"cublas", "cuBLAS calls"},
    {"cudnn", "cuDNN calls"},
    {"hip", "HIP calls, kernels and copies", true},
    {"hsa", "HSA calls and dispatches"},
    {"roctx", "ROCTx ranges and marks", true},
    {"rccl", "RCCL collectives"},
    {"rocdecode", "rocDecode calls"},
    {"rocjpeg", "rocJPEG calls"},
    {"mpi", "MPI calls"},
    {"ucx", "UCX calls"},
    {"openmp", "OpenMP regions and tasks"},
    {"kokkos", "Kokkos kernels and regions"},
    {"opengl", "OpenGL calls and frames", true},
    {"vulkan", "Vulkan calls and submissions"},
    {"dx12", "Direct3D 12 calls"},
    {"opencl", "OpenCL calls and commands"},
});

}  // namespace

std::span<const Source> all_sources() { return sources; }

const Source* find_source(std::string_view name) {
  const auto* found = std::ranges::find(sources, name, &Source::name);
  return found != sources.end() ? found : nullptr;
}

std::vector<std::string> default_sources() {
  std::vector<std::string> names;
  for (const Source& source : sources) {
    if (source.is_default) names.emplace_back(source.name);
  }
  return names;
}

}  // namespace timeloom::record
