add_library(timeloom_wire INTERFACE)
target_include_directories(timeloom_wire INTERFACE ${PROJECT_SOURCE_DIR}/src)
