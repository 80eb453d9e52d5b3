# Compiler settings, and the two kinds of target that the project has.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # GCC 12 sees impossible overlaps inside std::string (its bug 105329).
  add_compile_options(-Wno-restrict)
endif()
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  # A fused multiply and add rounds differently, and a file should give the same numbers everywhere.
  add_compile_options(-ffp-contract=off)
endif()
if(TIMELOOM_WERROR)
  add_compile_options(-Werror)
endif()

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Relative paths let a second checkout hit the cache of the first.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
  set(CMAKE_C_COMPILER_LAUNCHER ${CMAKE_CXX_COMPILER_LAUNCHER})
endif()

add_library(timeloom_annotate INTERFACE)
target_include_directories(timeloom_annotate INTERFACE ${PROJECT_SOURCE_DIR}/include)

# Puts in place of the sources in a list a few files that include them. One with settings of its own stays.
function(join_neighbours list)
  foreach(file ${${list}})
    get_source_file_property(definitions ${file} COMPILE_DEFINITIONS)
    if(definitions)
      list(APPEND alone ${file})
    else()
      list(APPEND plain ${file})
    endif()
  endforeach()
  execute_process(COMMAND python3 ${PROJECT_SOURCE_DIR}/scripts/neighbours.py ${CMAKE_CURRENT_BINARY_DIR} ${plain}
                  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} OUTPUT_VARIABLE joined COMMAND_ERROR_IS_FATAL ANY)
  set(${list} ${alone} ${joined} PARENT_SCOPE)
endfunction()

# timeloom_library(NAME [IN_READER] SOURCES ... USES ...): one folder of src/, linked into the program, and with
# IN_READER also into the shared library behind reader.h.
function(timeloom_library name)
  cmake_parse_arguments(ARG "IN_READER" "" "SOURCES;USES" ${ARGN})
  if(TIMELOOM_JOIN_SOURCES)
    join_neighbours(ARG_SOURCES)
    set(options -Wno-shadow -Wno-subobject-linkage)
  endif()
  add_library(timeloom_${name} STATIC ${ARG_SOURCES})
  target_compile_options(timeloom_${name} PRIVATE ${options})
  target_include_directories(timeloom_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(timeloom_${name} PUBLIC ${ARG_USES})
  if(ARG_IN_READER)
    set_target_properties(timeloom_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
  endif()
  if(TIMELOOM_SANITIZE)
    target_compile_options(timeloom_${name} PUBLIC -fsanitize=${TIMELOOM_SANITIZE} -fno-sanitize-recover=all
                                                   -O1 -g1 -D_GLIBCXX_ASSERTIONS)
    target_link_options(timeloom_${name} PUBLIC -fsanitize=${TIMELOOM_SANITIZE})
  endif()
endfunction()

function(compile_for_probe target)
  set_target_properties(${target} PROPERTIES
    POSITION_INDEPENDENT_CODE ON
    CXX_VISIBILITY_PRESET hidden
    VISIBILITY_INLINES_HIDDEN ON)
  target_compile_options(${target} PRIVATE -fno-exceptions -fno-rtti -fno-threadsafe-statics -fno-plt
                                           -fasynchronous-unwind-tables -U_FORTIFY_SOURCE)
  target_link_libraries(${target} PRIVATE timeloom_wire)
endfunction()

# timeloom_probe(NAME SOURCES ... USES ...): a library that is loaded into the target program.
# The C driver links it, so any use of libstdc++ fails the build. Binding is immediate because lazy binding
# needs kilobytes of stack, which a signal handler may not have.
function(timeloom_probe name)
  cmake_parse_arguments(ARG "" "" "SOURCES;USES" ${ARGN})
  set(target timeloom_probe_${name})
  add_library(${target} SHARED ${ARG_SOURCES})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME timeloom-${name}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
    LINKER_LANGUAGE C)
  compile_for_probe(${target})
  target_link_options(${target} PRIVATE LINKER:--as-needed LINKER:-z,now LINKER:-z,defs LINKER:-z,nodelete)
  target_link_libraries(${target} PRIVATE Threads::Threads ${ARG_USES})
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/versions.map)
    target_link_options(${target} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/versions.map)
    set_property(TARGET ${target} PROPERTY LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/versions.map)
  endif()
  set_property(GLOBAL APPEND PROPERTY TIMELOOM_PROBES ${target})
endfunction()
