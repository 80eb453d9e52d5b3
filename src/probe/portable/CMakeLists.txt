timeloom_probe(portable SOURCES labels.cpp output.cpp USES timeloom_probe_core)

# list_calls(TARGET API INPUT...): gives the target "API_calls.inc", which list_calls.py makes.
function(list_calls target api)
  set(script ${PROJECT_SOURCE_DIR}/src/probe/portable/list_calls.py)
  set(list ${CMAKE_CURRENT_BINARY_DIR}/${api}_calls.inc)
  add_custom_command(OUTPUT ${list} COMMAND ${PYTHON} ${script} ${api} ${list} ${ARGN} DEPENDS ${script} ${ARGN})
  target_sources(${target} PRIVATE ${list})
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()
