find_package(benchmark REQUIRED)

function(bench_program name)
  add_executable(bench_${name} ${ARGN})
  set_target_properties(bench_${name} PROPERTIES OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
  target_link_libraries(bench_${name} PRIVATE timeloom_annotate Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

if(NVTX_INCLUDE AND NOT TIMELOOM_SANITIZE)
  bench_program(in_thread in_thread.cpp)
  bench_program(ranges ranges.cpp)
  target_link_libraries(bench_in_thread PRIVATE benchmark::benchmark dep::nvtx)
  target_link_libraries(bench_ranges PRIVATE dep::nvtx)

  bench_program(native_work native_work.cpp)
  bench_program(calls calls.cpp)
  target_compile_options(bench_calls PRIVATE -pg)
  target_link_options(bench_calls PRIVATE -pg)
endif()
