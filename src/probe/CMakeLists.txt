foreach(source core nvtx osrt)
  add_subdirectory(${source})
endforeach()
