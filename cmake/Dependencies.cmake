# Libraries are linked statically where the system has an archive, so that the build runs on other machines.

find_package(Threads REQUIRED)

function(timeloom_dependency name header library)
  find_path(${name}_INCLUDE ${header})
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
timeloom_dependency(sqlite sqlite3.h sqlite3)
target_link_libraries(dep::sqlite INTERFACE Threads::Threads ${CMAKE_DL_LIBS} m)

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
