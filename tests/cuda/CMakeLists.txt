# Stand-ins for NVIDIA's libraries, built on the real headers, and programs for them. `workload` also runs on a GPU.

find_path(NVML_INCLUDE nvml.h PATHS ${CUPTI_INCLUDE} NO_CACHE)
if(NOT CUPTI_INCLUDE OR CUPTI_VERSION LESS 26 OR NOT NVML_INCLUDE OR NOT NVTX_INCLUDE OR TIMELOOM_SANITIZE)
  return()
endif()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-programs)
# They find whichever libcuda.so.1 the loader does.
set(CMAKE_SKIP_BUILD_RPATH ON)
link_libraries(dep::nvtx dep::cupti Threads::Threads)
include_directories(.)

function(stand_in name version)
  add_library(stand_in_${name} SHARED ${ARGN})
  set_target_properties(stand_in_${name} PROPERTIES
    OUTPUT_NAME ${name}
    SOVERSION ${version}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-programs/stand-ins/${name})
  target_link_options(stand_in_${name} PRIVATE LINKER:-z,nodelete)
endfunction()

stand_in(cuda 1 stand_in/driver.cpp)
stand_in(cupti 13 stand_in/cupti.cpp stand_in/cupti_buffers.cpp stand_in/cupti_counters.cpp)
stand_in(nvidia-ml 1 stand_in/nvml.cpp)
stand_in(cublas 13 stand_in/cublas.cpp)
target_include_directories(stand_in_nvidia-ml SYSTEM PRIVATE ${NVML_INCLUDE})
target_link_libraries(stand_in_nvidia-ml PRIVATE timeloom_wire)

add_executable(cuda_workload workload.cpp)
add_executable(cuda_collectives collectives.cpp)
add_executable(cuda_replay replay.cpp)
foreach(program cuda_workload cuda_collectives cuda_replay)
  target_link_libraries(${program} PRIVATE stand_in_cuda)
endforeach()
target_link_libraries(cuda_replay PRIVATE dep::sqlite)
# Else it would have a copy of the driver's stand_in_tool.
target_compile_options(cuda_replay PRIVATE -fPIC)

# Each binds to the library in another way.
foreach(binding lazy now got)
  add_executable(blas_${binding} blas_user.cpp)
  target_link_libraries(blas_${binding} PRIVATE stand_in_cublas)
endforeach()
target_link_options(blas_lazy PRIVATE LINKER:-z,lazy)
target_link_options(blas_now PRIVATE LINKER:-z,now LINKER:-z,relro)
target_compile_options(blas_got PRIVATE -fno-plt)
add_library(blas_plugin MODULE blas_user.cpp)
target_link_libraries(blas_plugin PRIVATE stand_in_cublas)
set_target_properties(blas_plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
