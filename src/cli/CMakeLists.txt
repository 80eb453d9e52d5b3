timeloom_library(cli
  SOURCES command_line.cpp commands.cpp cpu_flags.cpp gpu_flags.cpp nsys_flags.cpp profile_command.cpp stats_command.cpp
          analyze_command.cpp whatif_command.cpp function_flags.cpp instrument_command.cpp causal_command.cpp launch_flags.cpp
          diff_command.cpp export_command.cpp query_command.cpp reading.cpp status_command.cpp view_command.cpp
          help.cpp manual_command.cpp recording_flags.cpp session_commands.cpp where_command.cpp
  USES timeloom_record timeloom_import timeloom_report timeloom_analyze timeloom_diff timeloom_export timeloom_query timeloom_serve)

add_executable(timeloom main.cpp)
target_link_libraries(timeloom PRIVATE timeloom_cli)
set_target_properties(timeloom PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# Unlike the newer tag, this one also serves the libraries that the program loads.
target_link_options(timeloom PRIVATE LINKER:--disable-new-dtags)
set_target_properties(timeloom PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/../lib/timeloom;$ORIGIN/../lib")
if(NOT TIMELOOM_SANITIZE)
  link_self_contained(timeloom)
endif()
get_property(probes GLOBAL PROPERTY TIMELOOM_PROBES)
add_dependencies(timeloom ${probes})
