if(NOT PYTHON OR NOT VULKAN_INCLUDE OR NOT VULKAN_REGISTRY)
  message(NOTICE "The probes of Vulkan and Direct3D 12 are left out, as Vulkan's headers and vk.xml, or Python, were not found.")
  return()
endif()
timeloom_probe(vulkan
  SOURCES command_buffers.cpp layer.cpp objects.cpp queries.cpp queues.cpp recording.cpp submissions.cpp wrappers.cpp
  USES timeloom_probe_core timeloom_probe_portable timeloom_thunks)
target_include_directories(timeloom_probe_vulkan SYSTEM PRIVATE ${VULKAN_INCLUDE})
target_compile_definitions(timeloom_probe_vulkan PRIVATE VK_NO_PROTOTYPES)
list_calls(timeloom_probe_vulkan vulkan ${VULKAN_REGISTRY} ${VULKAN_INCLUDE}/vulkan/vulkan_core.h)
configure_file(timeloom.json ${PROJECT_BINARY_DIR}/lib/timeloom-vulkan/vulkan/implicit_layer.d/timeloom.json COPYONLY)
