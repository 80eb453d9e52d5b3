# find_package(timeloom) gives these targets:
#   timeloom::annotate   for timeloom/annotate.h. It links nothing.
#   timeloom::reader     for timeloom/reader.h
#   timeloom::timeloom   the program

if(TARGET timeloom::annotate)
  return()
endif()
get_filename_component(timeloom_PREFIX "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(timeloom_PREFIX "${timeloom_PREFIX}/../../.." ABSOLUTE)

add_library(timeloom::annotate INTERFACE IMPORTED)
add_library(timeloom::reader SHARED IMPORTED)
add_executable(timeloom::timeloom IMPORTED)
set_target_properties(timeloom::annotate timeloom::reader PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${timeloom_PREFIX}/include")
set_target_properties(timeloom::reader PROPERTIES IMPORTED_LOCATION "${timeloom_PREFIX}/lib/timeloom/libtimeloom-reader.so")
set_target_properties(timeloom::timeloom PROPERTIES IMPORTED_LOCATION "${timeloom_PREFIX}/bin/timeloom")
