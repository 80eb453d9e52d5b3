foreach(source core nvtx osrt cuda libraries timers pytorch)
  add_subdirectory(${source})
endforeach()
