if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  timeloom_probe(libraries SOURCES late_hooks.cpp math_libraries.cpp thunks_x86_64.cpp USES timeloom_probe_core)
endif()
