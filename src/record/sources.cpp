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
constexpr const char* on_x86_64([[maybe_unused]] const char* library) {
#ifdef __x86_64__
  return library;
#else
  return nullptr;
#endif
}
constexpr const char* hooks_library = on_x86_64("libtimeloom-libraries.so");
constexpr const char* rocm_library = on_x86_64("libtimeloom-hip.so");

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
std::string why_hip_is_silent() {
  return "The program made no call of libamdhip64, or has it linked in statically. HIP that was built for "
         "NVIDIA's GPUs is CUDA: use --trace=cuda.";
}
std::string why_openmp_is_silent() {
  return "The program used no OpenMP, or OMP_TOOL is disabled, or it loaded gcc's libgomp, which has no "
         "OMPT, from a script or a plugin. For that, add -e LD_PRELOAD=libomp.so.5.";
}
std::string why_kokkos_is_silent() {
  return "The program did not call Kokkos::initialize, or its Kokkos was built without Kokkos_ENABLE_LIBDL.";
}
std::string why_opengl_is_silent() {
  return "The program made no call through libGL, libEGL, libGLX, libOpenGL or libGLES, or has OpenGL linked "
         "in statically.";
}
std::string why_vulkan_is_silent() {
  return "The program made no Vulkan instance, or does not use Khronos's loader, or something in the job "
         "replaced XDG_CONFIG_DIRS or set VK_LOADER_LAYERS_DISABLE.";
}
std::string why_dx12_is_silent() {
  return "The program made no device through libvkd3d. Under Wine or Proton, use --trace=vulkan.";
}
std::string why_opencl_is_silent() {
  return "The program made no OpenCL call, or its libOpenCL has no layers, as CUDA's and ocl-icd before 2.3 "
         "have not. Put a recent one first in LD_LIBRARY_PATH.";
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
    {"hip", "HIP calls, kernels and copies", true, rocm_library, nullptr, why_hip_is_silent,
     Settings::trace_hip, "rccl"},
    {"hsa", "HSA calls, dispatches, barriers and copies", false, rocm_library, nullptr, why_library_is_silent,
     Settings::trace_hsa},
    {"roctx", "ROCTx ranges and marks", true, rocm_library, nullptr, why_library_is_silent,
     Settings::trace_roctx},
    {"rccl", "RCCL calls and collectives", false, rocm_library, nullptr, why_library_is_silent,
     Settings::trace_rccl},
    {"rocdecode", "rocDecode calls", false, rocm_library, nullptr, why_library_is_silent,
     Settings::trace_rocdecode},
    {"rocjpeg", "rocJPEG calls", false, rocm_library, nullptr, why_library_is_silent,
     Settings::trace_rocjpeg},
    {"mpi", "MPI calls, messages and collectives", false, on_x86_64("libtimeloom-mpi.so"), nullptr,
     why_library_is_silent, Settings::trace_mpi},
    {"ucx", "UCX calls and their completion", false, on_x86_64("libtimeloom-ucx.so"), nullptr,
     why_library_is_silent, Settings::trace_ucx},
    {"openmp", "OpenMP regions, tasks, barriers and locks", false, "libtimeloom-openmp.so",
     wire::openmp_variable, why_openmp_is_silent, Settings::trace_openmp},
    {"kokkos", "Kokkos kernels, regions, copies and allocations", false, "libtimeloom-kokkos.so",
     wire::kokkos_variable, why_kokkos_is_silent, Settings::trace_kokkos},
    {"opengl", "OpenGL and OpenGL ES calls, GPU time and frames", true, on_x86_64("libtimeloom-opengl.so"),
     nullptr, why_opengl_is_silent, Settings::trace_opengl},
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
     .library = on_x86_64("libtimeloom-dx12.so"),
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
