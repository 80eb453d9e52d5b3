# Programs that use Vulkan, OpenGL, Direct3D 12 and OpenCL, and stand-ins for what the real drivers here lack.

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-programs)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-programs/stand-ins/portable)
add_compile_definitions($<$<COMPILE_LANGUAGE:C>:_GNU_SOURCE> CL_TARGET_OPENCL_VERSION=300)
link_libraries(timeloom_annotate Threads::Threads ${CMAKE_DL_LIBS})

foreach(library vulkan EGL OpenGL OpenCL vkd3d-utils)
  find_library(found_${library} ${library} NO_CACHE)
endforeach()
find_program(GLSLANG glslangValidator NO_CACHE)

if(found_vulkan AND GLSLANG)
  add_custom_command(OUTPUT mix.h COMMAND ${GLSLANG} --quiet -V --vn mix -o mix.h ${CMAKE_CURRENT_SOURCE_DIR}/mix.comp
                     DEPENDS mix.comp)
  add_executable(vulkan_work vulkan_work.c mix.h)
  target_include_directories(vulkan_work SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(vulkan_work PRIVATE ${found_vulkan})
  add_library(vulkan_driver MODULE stand_in/vulkan_driver.cpp)
  target_compile_options(vulkan_driver PRIVATE -O1)
  file(WRITE ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/vulkan_driver.json
       [[{"file_format_version": "1.0.0", "ICD": {"library_path": "./libvulkan_driver.so", "api_version": "1.3.0"}}]])
endif()

if(found_EGL AND found_OpenGL)
  add_executable(opengl_work opengl_work.c)
  target_link_libraries(opengl_work PRIVATE ${found_EGL} ${found_OpenGL})
  add_executable(opengl_by_lookup opengl_work.c)
  target_compile_definitions(opengl_by_lookup PRIVATE BY_LOOKUP)
  add_library(EGL SHARED stand_in/egl.cpp)
  set_target_properties(EGL PROPERTIES SOVERSION 1)
endif()

if(found_OpenCL AND OPENCL_INCLUDE)
  add_executable(opencl_work opencl_work.c)
  target_link_libraries(opencl_work PRIVATE ${found_OpenCL})
  add_library(opencl_layer MODULE stand_in/opencl_layer.cpp)
endif()

if(found_vkd3d-utils AND VKD3D_INCLUDE)
  add_executable(dx12_work dx12_work.c)
  target_include_directories(dx12_work SYSTEM PRIVATE ${VKD3D_INCLUDE})
  target_link_libraries(dx12_work PRIVATE ${found_vkd3d-utils})
endif()
