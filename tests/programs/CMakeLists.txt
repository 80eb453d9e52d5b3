# Small, awkward programs for the end-to-end tests to record. They are never sanitized, but for one.

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-programs)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-programs)
add_compile_definitions($<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE>)
link_libraries(timeloom_annotate Threads::Threads ${CMAKE_DL_LIBS})

foreach(name children ending names os_calls server threads unchanged)
  add_executable(${name} ${name}.c)
endforeach()

add_executable(scopes scopes.cpp scopes_in_c.c)
set_source_files_properties(scopes_in_c.c PROPERTIES COMPILE_OPTIONS "-std=c99;-pedantic")
set_source_files_properties(scopes.cpp PROPERTIES COMPILE_OPTIONS "-pedantic;-Wold-style-cast;-Wconversion")
target_link_libraries(scopes PRIVATE scopes_library)
add_library(scopes_library SHARED scopes_library.cpp)

add_executable(ending_static ending.c)
target_link_options(ending_static PRIVATE -static)
add_executable(ending_not_pie ending.c)
target_compile_options(ending_not_pie PRIVATE -fno-pie)
target_link_options(ending_not_pie PRIVATE -no-pie)
add_executable(ending_disabled ending.c)
target_compile_definitions(ending_disabled PRIVATE TIMELOOM_DISABLE)
add_executable(ending_asan ending.c)
target_link_options(ending_asan PRIVATE -fsanitize=address)

add_library(plugin MODULE plugin.c)
set_target_properties(plugin PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-programs/plugins)
add_executable(lookups lookups.c)
target_link_options(lookups PRIVATE LINKER:--enable-new-dtags)
set_target_properties(lookups PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/plugins")

add_library(slow_disk MODULE slow_disk.c)

if(NVTX_INCLUDE)
  add_executable(nvtx_calls nvtx_calls.c)
  add_executable(nvtx_abi nvtx_abi.cpp)
  target_link_libraries(nvtx_calls PRIVATE dep::nvtx)
  target_link_libraries(nvtx_abi PRIVATE dep::nvtx timeloom_wire)
endif()
