timeloom_library(record
  SOURCES annotations.cpp call_types.cpp capture.cpp installation.cpp launch.cpp listener.cpp losses.cpp
          output_file.cpp output_path.cpp payload_json.cpp proc.cpp process_image.cpp process_memory.cpp
          process_tree.cpp profile.cpp program_file.cpp recorder.cpp recording.cpp signals.cpp sources.cpp
          status.cpp thread_stream.cpp threads.cpp tick_clock.cpp
  USES timeloom_trace timeloom_wire)
