timeloom_library(record
  SOURCES annotations.cpp call_types.cpp capture.cpp installation.cpp launch.cpp listener.cpp losses.cpp
          output_file.cpp output_path.cpp payload_json.cpp proc.cpp process_image.cpp process_memory.cpp
          process_tree.cpp profile.cpp program_file.cpp rank_windows.cpp recorder.cpp recording.cpp signals.cpp
          sources.cpp status.cpp thread_stream.cpp threads.cpp tick_clock.cpp
          gpu/cuda_tool.cpp gpu/devices.cpp gpu/gpu_process.cpp gpu/gpu_status.cpp gpu/graph_nodes.cpp
          gpu/launches.cpp gpu/nvml_sampler.cpp gpu/problems.cpp gpu/queues.cpp gpu/record_checks.cpp
  USES timeloom_trace timeloom_wire ${CMAKE_DL_LIBS})
