#include "record/sources.h"

#include <algorithm>
#include <array>

#include "base/file.h"
#include "record/gpu/problems.h"
#include "record/installation.h"
#include "wire/session.h"

namespace timeloom::record {
namespace {

using wire::Settings;

constexpr const char* nvtx_library = "libtimeloom-nvtx.so";
constexpr const char* hooks_library = "libtimeloom-libraries.so";

std::string why_nvtx_is_silent() {
  return "The program made no NVTX call, was built with NVTX_DISABLE, or the domain filter left none.";
}
std::string why_osrt_is_silent() {
  return "No call of the C library took as long as --osrt-threshold, or the program makes its own system "
         "calls.";
}
std::string why_nccl_is_silent() {
  return "The program made no call of NCCL, or NCCL_NVTX_DISABLE is set, or its NCCL was built without NVTX.";
}
std::string why_library_is_silent() {
  return "The program made no call of it, or has it linked in statically.";
}
std::string why_opengl_is_silent() {
  return "The program made no call through libGL, libEGL, libGLX, libOpenGL or libGLES, or has OpenGL linked "
         "in statically.";
}
std::string why_vulkan_is_silent() {
  return "The program made no Vulkan instance, or does not use Khronos's loader, or something in the job "
         "replaced "
         "XDG_CONFIG_DIRS or set VK_LOADER_LAYERS_DISABLE.";
}
std::string why_dx12_is_silent() {
  return "The program made no device through libvkd3d. Under Wine or Proton, use --trace=vulkan.";
}
std::string why_opencl_is_silent() {
  return "The program made no OpenCL call, or its libOpenCL has no layers, as CUDA's and ocl-icd before 2.3 "
         "have not. "
         "Put a recent one first in LD_LIBRARY_PATH.";
}

constexpr auto sources = std::to_array<Source>({
    {"nvtx", "NVTX ranges, marks and payloads", true, nvtx_library, wire::nvtx_variable, why_nvtx_is_silent,
     Settings::trace_nvtx},
    {"osrt", "locks, I/O, sleeps, threads and processes", true, "libtimeloom-osrt.so", nullptr,
     why_osrt_is_silent, Settings::trace_osrt},
    {"cuda", "CUDA calls, kernels and copies", true, "libtimeloom-cuda.so", wire::cuda_variable,
     why_cuda_is_silent, Settings::trace_cuda, "nccl", "libtimeloom-cuda-absent.so"},
    {"nccl", "NCCL collectives, sends and receives", false, nvtx_library, wire::nvtx_variable,
     why_nccl_is_silent},
    {"cublas", "cuBLAS calls, as ranges", false, hooks_library, nullptr, why_library_is_silent,
     Settings::trace_cublas},
    {"cudnn", "cuDNN calls, as ranges", false, hooks_library, nullptr, why_library_is_silent,
     Settings::trace_cudnn},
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
    {"opengl", "OpenGL and OpenGL ES calls, GPU time and frames", true, "libtimeloom-opengl.so", nullptr,
     why_opengl_is_silent, Settings::trace_opengl},
    {.name = "vulkan",
     .description = "Vulkan calls, GPU time and frames",
     .library = "libtimeloom-vulkan.so",
     .variable = wire::vulkan_variable,
     .why_silent = why_vulkan_is_silent,
     .flag = Settings::trace_vulkan,
     .headers = "libvulkan-dev",
     .entry = "timeloom-vulkan",
     .unset_value = "/etc/xdg"},
    {.name = "dx12",
     .description = "Direct3D 12 calls and markers, on vkd3d",
     .library = "libtimeloom-dx12.so",
     .why_silent = why_dx12_is_silent,
     .flag = Settings::trace_dx12,
     .implies = "vulkan",
     .headers = "libvkd3d-headers and libvulkan-dev"},
    {.name = "opencl",
     .description = "OpenCL calls, kernels and copies",
     .library = "libtimeloom-opencl.so",
     .variable = wire::opencl_variable,
     .why_silent = why_opencl_is_silent,
     .flag = Settings::trace_opencl,
     .headers = "ocl-icd-opencl-dev",
     .entry = "libtimeloom-opencl.so"},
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

void add_implied_sources(Options& options) {
  for (const Source& source : sources) {
    if (source.implies == nullptr || !options.traces(source.name) || options.traces(source.implies)) continue;
    options.sources.emplace_back(source.implies);
    options.implied_sources.emplace_back(source.implies);
  }
}

bool is_installed(const Source& source) {
  return source.library != nullptr && exists(library_folder() + "/" + source.library);
}

std::string why_not_installed(const Source& source) {
  if (source.library == nullptr) {
    return "this version of Timeloom has no probe for it. `timeloom status` lists the sources that it has.";
  }
  const std::string path = library_folder() + "/" + source.library;
  if (source.headers != nullptr) {
    return path + " is missing, as Timeloom was built without that API's headers. Install python3 and " +
           source.headers + ", and build it again.";
  }
  if (source.fallback == nullptr) return path + " is missing. Build or install Timeloom again.";
  return path +
         " is missing, as Timeloom was built without the vendor's headers. Install the CUDA toolkit, or name "
         "its headers with `scripts/build -DCUDA_ROOT=FOLDER`, and build it again.";
}

}  // namespace timeloom::record
