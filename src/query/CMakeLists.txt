timeloom_library(query IN_READER
  SOURCES event_tables.cpp join_index.cpp session.cpp spool.cpp table_reader.cpp virtual_tables.cpp
  USES timeloom_report dep::sqlite)

# The library behind reader.h. It exports nothing else, so a program may have its own SQLite or libstdc++.
add_library(timeloom_reader SHARED reader.cpp)
target_link_libraries(timeloom_reader PRIVATE timeloom_import timeloom_query PUBLIC timeloom_annotate)
set_target_properties(timeloom_reader PROPERTIES
  OUTPUT_NAME timeloom-reader
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/reader.map)
target_link_options(timeloom_reader PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/reader.map)
if(NOT TIMELOOM_SANITIZE)
  link_self_contained(timeloom_reader)
  target_link_options(timeloom_reader PRIVATE LINKER:-z,defs)
endif()

file(GLOB package CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/timeloom/*.py ${PROJECT_SOURCE_DIR}/python/timeloom/py.typed)
foreach(file ${package})
  get_filename_component(name ${file} NAME)
  configure_file(${file} ${PROJECT_BINARY_DIR}/lib/python/timeloom/${name} COPYONLY)
endforeach()
