foreach(source core nvtx osrt cuda libraries)
  add_subdirectory(${source})
endforeach()
