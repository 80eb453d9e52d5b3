# These are left out where there is no nvcc, or one that does not accept this machine's compiler.
if(NOT NVCC OR TIMELOOM_SANITIZE)
  return()
endif()

set(nvcc ${NVCC} -std=c++17 -O2 -I${PROJECT_SOURCE_DIR}/include -Wno-deprecated-gpu-targets)
if(NOT WORKING_NVCC STREQUAL NVCC)
  execute_process(COMMAND ${nvcc} -arch=all-major -E ${CMAKE_CURRENT_SOURCE_DIR}/sync_in_loop.cu
                  RESULT_VARIABLE failure OUTPUT_QUIET ERROR_VARIABLE reason)
  if(failure)
    message(NOTICE "The CUDA examples are left out, as ${NVCC} does not work: ${reason}")
    return()
  endif()
  set(WORKING_NVCC ${NVCC} CACHE INTERNAL "")
endif()
if(TIMELOOM_WERROR)
  list(APPEND nvcc -Werror=all-warnings -Xcompiler=-Wall,-Wextra,-Werror)
endif()

foreach(name default_stream sync_in_loop pageable_copies)
  set(program ${PROJECT_BINARY_DIR}/examples/${name})
  add_custom_command(OUTPUT ${program}
                     COMMAND ${nvcc} -arch=all-major -o ${program} ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cu
                     DEPENDS ${name}.cu example.cuh ${PROJECT_SOURCE_DIR}/include/timeloom/annotate.h)
  list(APPEND programs ${program})
endforeach()
add_custom_target(cuda_examples ALL DEPENDS ${programs})
