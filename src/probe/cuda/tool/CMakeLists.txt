add_executable(timeloom_cuda_tool devices.cpp listing.cpp main.cpp sampler.cpp ../counter_set.cpp ../library.cpp)
set_target_properties(timeloom_cuda_tool PROPERTIES
  OUTPUT_NAME timeloom-cuda-tool
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
target_link_libraries(timeloom_cuda_tool PRIVATE timeloom_wire dep::cupti)
link_self_contained(timeloom_cuda_tool)
set_property(GLOBAL APPEND PROPERTY TIMELOOM_PROBES timeloom_cuda_tool)
