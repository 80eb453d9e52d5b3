if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  return()
elseif(NOT TARGET timeloom_probe_vulkan OR NOT VKD3D_INCLUDE)
  message(NOTICE "The Direct3D 12 probe is left out, as it needs Vulkan's and the headers of vkd3d.")
  return()
endif()
timeloom_probe(dx12
  SOURCES interfaces.cpp markers.cpp
  USES timeloom_probe_core timeloom_probe_portable timeloom_late_hooks)
target_include_directories(timeloom_probe_dx12 SYSTEM PRIVATE ${VKD3D_INCLUDE} ${VULKAN_INCLUDE})
# Its UINT64 has an alignment, which a template's argument loses.
target_compile_options(timeloom_probe_dx12 PRIVATE -Wno-ignored-attributes)
list_calls(timeloom_probe_dx12 dx12 ${VKD3D_INCLUDE}/vkd3d_d3d12.h)
