timeloom_library(trace IN_READER
  SOURCES batch.cpp bin_coder.cpp block.cpp checkpoint.cpp clock_map.cpp collective_calls.cpp column_codec.cpp compress.cpp
          cursor.cpp definitions.cpp diagnostic.cpp directory.cpp experiments.cpp
          name_copier.cpp event_buffer.cpp index.cpp kernel_name.cpp model.cpp names.cpp parallel_types.cpp
          portable_types.cpp run.cpp run_copier.cpp secrets.cpp
          standard_types.cpp summary_rows.cpp tally.cpp trace_file.cpp work_labels.cpp writer.cpp
  USES timeloom_base dep::zstd)
