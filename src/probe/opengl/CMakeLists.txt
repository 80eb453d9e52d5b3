# It needs no header of OpenGL, since its wrappers are thunks.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  timeloom_probe(opengl
    SOURCES calls.cpp context.cpp hooks.cpp
    USES timeloom_probe_core timeloom_probe_portable timeloom_late_hooks timeloom_thunks)
endif()
