# Libraries are linked statically where the system has an archive, so that the build runs on other machines.

find_package(Threads REQUIRED)

function(timeloom_dependency name header library)
  find_path(${name}_INCLUDE ${header} PATH_SUFFIXES lib${library})
  find_library(${name}_LIBRARY NAMES lib${library}.a ${library})
  if(NOT ${name}_INCLUDE OR NOT ${name}_LIBRARY)
    message(FATAL_ERROR "${name} was not found. scripts/build installs or lists the packages that are needed.")
  endif()
  add_library(dep::${name} UNKNOWN IMPORTED)
  set_target_properties(dep::${name} PROPERTIES
    IMPORTED_LOCATION ${${name}_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${${name}_INCLUDE})
endfunction()

timeloom_dependency(zstd zstd.h zstd)
timeloom_dependency(xxhash xxhash.h xxhash)
timeloom_dependency(zlib zlib.h z)
timeloom_dependency(iberty demangle.h iberty)
timeloom_dependency(elf gelf.h elf)
timeloom_dependency(dw elfutils/libdw.h dw)
target_link_libraries(dep::elf INTERFACE dep::zlib dep::zstd)
timeloom_dependency(bzip2 bzlib.h bz2)
timeloom_dependency(lzma lzma.h lzma)
target_link_libraries(dep::dw INTERFACE dep::elf dep::bzip2 dep::lzma Threads::Threads)
timeloom_dependency(pfm perfmon/pfmlib.h pfm)
timeloom_dependency(sqlite sqlite3.h sqlite3)
target_link_libraries(dep::sqlite INTERFACE Threads::Threads ${CMAKE_DL_LIBS} m)

timeloom_dependency(otf2 otf2/otf2.h otf2)
target_link_libraries(dep::otf2 INTERFACE m)

timeloom_dependency(event event2/event.h event_core)
timeloom_dependency(event_threads event2/thread.h event_pthreads)
timeloom_dependency(event_http event2/http.h event_extra)
target_link_libraries(dep::event_threads INTERFACE dep::event Threads::Threads)
target_link_libraries(dep::event_http INTERFACE dep::event_threads)

# Debian has no archive of Zydis, so its shared library is carried in lib/, under the name that the loader asks for.
timeloom_dependency(zydis Zydis/Decoder.h Zydis)
if(zydis_LIBRARY MATCHES "\\.so$")
  execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${zydis_LIBRARY} OUTPUT_VARIABLE facts COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCH "SONAME +([^\n]+)" soname "${facts}")
  configure_file(${zydis_LIBRARY} ${PROJECT_BINARY_DIR}/lib/${CMAKE_MATCH_1} COPYONLY)
endif()

find_path(protozero_INCLUDE protozero/pbf_reader.hpp REQUIRED)
add_library(dep::protozero INTERFACE IMPORTED)
target_include_directories(dep::protozero INTERFACE ${protozero_INCLUDE})

# Distributions ship no archive of fmt, so base/format.cpp compiles it from its headers.
find_path(fmt_INCLUDE fmt/core.h REQUIRED)
add_library(dep::fmt INTERFACE IMPORTED)
target_include_directories(dep::fmt INTERFACE ${fmt_INCLUDE})

# Only tests and benchmarks use the real NVTX headers. scripts/test says where it has put them.
find_path(NVTX_INCLUDE nvtx3/nvToolsExtPayload.h HINTS ${NVTX_ROOT} PATHS /usr/local/cuda/include /opt/cuda/include
          NO_CACHE)
if(NVTX_INCLUDE)
  add_library(dep::nvtx INTERFACE IMPORTED)
  target_include_directories(dep::nvtx INTERFACE ${NVTX_INCLUDE})
  target_link_libraries(dep::nvtx INTERFACE ${CMAKE_DL_LIBS})
endif()

# Only an example, a benchmark and the tests use ROCm. The probe needs none of it.
set(ROCM_ROOT /opt/rocm CACHE PATH "A ROCm, or a conda environment with hip-runtime-amd")
find_library(hip_library amdhip64 PATHS ${ROCM_ROOT}/lib NO_DEFAULT_PATH NO_CACHE)
find_library(hiprtc_library hiprtc PATHS ${ROCM_ROOT}/lib NO_DEFAULT_PATH NO_CACHE)
if(hip_library AND hiprtc_library AND NOT TIMELOOM_SANITIZE)
  add_library(dep::hip INTERFACE IMPORTED)
  target_link_libraries(dep::hip INTERFACE ${hip_library} ${hiprtc_library})
  # HIP may bring a newer libstdc++ than the compiler's.
  target_link_options(dep::hip INTERFACE -static-libstdc++ LINKER:--exclude-libs,ALL LINKER:--allow-shlib-undefined)
endif()

# The CUDA probe needs CUPTI's headers, of 12.4 or later, and none of its libraries. Without them it is left out.
set(CUDA_ROOT "" CACHE PATH "A CUDA toolkit, conda environment or folder of NVIDIA's wheels, for CUPTI's headers")
find_program(NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATH_SUFFIXES bin PATHS /usr/local/cuda /opt/cuda NO_CACHE)
get_filename_component(nvcc_root "${NVCC}/../.." ABSOLUTE)
set(cuda_roots ${CUDA_ROOT})
if(NOT CUDA_ROOT)
  set(cuda_roots $ENV{CUDA_HOME} $ENV{CUDA_PATH} ${nvcc_root} $ENV{CONDA_PREFIX} /usr/local/cuda /opt/cuda /usr)
endif()
foreach(root ${cuda_roots})
  set(search PATHS ${root} PATH_SUFFIXES targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include include extras/CUPTI/include
             NO_DEFAULT_PATH NO_CACHE)
  unset(cupti_headers)
  unset(cuda_headers)
  find_path(cupti_headers cupti_activity_deprecated.h ${search})
  find_path(cuda_headers crt/host_defines.h ${search})
  if(cupti_headers AND cuda_headers)
    file(STRINGS ${cupti_headers}/cupti_version.h version REGEX "define CUPTI_API_VERSION")
    string(REGEX MATCH "[0-9]+$" CUPTI_VERSION "${version}")
    if(CUPTI_VERSION GREATER_EQUAL 22)
      set(CUPTI_INCLUDE ${cupti_headers} ${cuda_headers})
      add_library(dep::cupti INTERFACE IMPORTED)
      target_include_directories(dep::cupti INTERFACE ${CUPTI_INCLUDE})
      target_link_libraries(dep::cupti INTERFACE ${CMAKE_DL_LIBS})
      break()
    endif()
  endif()
endforeach()
if(NOT CUPTI_INCLUDE)
  message(NOTICE "The CUDA probe is left out, as CUPTI's headers (12.4 or later) were not found. See docs/cuda.md.")
endif()

# The probes of Vulkan, Direct3D 12 and OpenCL need these headers and none of the libraries. Python lists their calls.
find_program(PYTHON python3 NO_CACHE)
find_path(VULKAN_INCLUDE vulkan/vk_layer.h HINTS ENV VULKAN_SDK PATH_SUFFIXES include NO_CACHE)
find_file(VULKAN_REGISTRY vk.xml HINTS ${VULKAN_INCLUDE}/../share/vulkan/registry NO_CACHE)
find_path(VKD3D_INCLUDE vkd3d_d3d12.h PATH_SUFFIXES vkd3d NO_CACHE)
find_path(OPENCL_INCLUDE CL/cl_layer.h NO_CACHE)
