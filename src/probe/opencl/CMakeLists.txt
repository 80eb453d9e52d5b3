if(NOT PYTHON OR NOT OPENCL_INCLUDE)
  message(NOTICE "The OpenCL probe is left out, as OpenCL's headers, or Python, were not found.")
  return()
endif()
timeloom_probe(opencl
  SOURCES commands.cpp layer.cpp objects.cpp queues.cpp
  USES timeloom_probe_core timeloom_probe_portable timeloom_thunks)
target_include_directories(timeloom_probe_opencl SYSTEM PRIVATE ${OPENCL_INCLUDE})
target_compile_definitions(timeloom_probe_opencl PRIVATE CL_TARGET_OPENCL_VERSION=300)
list_calls(timeloom_probe_opencl opencl ${OPENCL_INCLUDE}/CL/cl_icd.h)
