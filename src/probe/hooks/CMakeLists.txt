# Each probe that uses these has a copy of its own.
add_library(timeloom_late_hooks OBJECT late_hooks.cpp)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_library(timeloom_thunks OBJECT thunks_x86_64.cpp)
else()
  add_library(timeloom_thunks OBJECT thunks_absent.cpp)
endif()
compile_for_probe(timeloom_late_hooks)
compile_for_probe(timeloom_thunks)
