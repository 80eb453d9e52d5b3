# Links against an older glibc than the machine's, so that the result runs on clusters. Only the link differs from
# a plain build. The linker then refuses each function that that glibc lacks, unless old_glibc.c stands in for it.

set(GLIBC_SYSROOT "" CACHE PATH "A folder with the lib64 and usr/lib64 of the oldest glibc to run on")
if(GLIBC_SYSROOT)
  add_link_options(--sysroot=${GLIBC_SYSROOT} -B${GLIBC_SYSROOT}/usr/lib64 -L${GLIBC_SYSROOT}/usr/lib64 -L${GLIBC_SYSROOT}/lib64)
  # A C file in a C++ target would bring these in from the machine.
  set(CMAKE_C_IMPLICIT_LINK_LIBRARIES "")
  set(CMAKE_C_IMPLICIT_LINK_DIRECTORIES "")
  string(APPEND CMAKE_C_STANDARD_LIBRARIES " -lpthread -ldl -lrt")
  string(APPEND CMAKE_CXX_STANDARD_LIBRARIES " -ldl -lrt -Wl,--no-as-needed -lpthread")
endif()

# For what is not a probe: it carries its own C++ library, so that it runs with any.
function(link_self_contained target)
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc)
  if(GLIBC_SYSROOT)
    target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src/base/old_glibc.c)
  endif()
endfunction()
