timeloom_library(record
  SOURCES annotations.cpp attach.cpp call_types.cpp capture.cpp census.cpp ending.cpp installation.cpp launch.cpp
          listener.cpp losses.cpp probe_settings.cpp recorder_files.cpp recording_file.cpp silence.cpp
          output_file.cpp output_path.cpp payload_json.cpp proc.cpp process_image.cpp process_memory.cpp
          process_tree.cpp profile.cpp program_file.cpp rank_windows.cpp recorder.cpp recording.cpp signals.cpp
          sources.cpp status.cpp summariser.cpp thread_stream.cpp threads.cpp tick_clock.cpp
          cpu/address_space.cpp cpu/collector.cpp cpu/perf_reader.cpp cpu/seen_processes.cpp cpu/counters.cpp cpu/cpu_source.cpp cpu/cpu_status.cpp
          cpu/modules.cpp cpu/namer.cpp cpu/perf_events.cpp cpu/python_stacks.cpp cpu/remote_memory.cpp
          cpu/stack_builder.cpp cpu/cpu_registers.cpp cpu/interrupter.cpp cpu/waiting_threads.cpp
          flight/recent_file.cpp flight/save_triggers.cpp flight/snapshot.cpp
          session/address.cpp session/client.cpp session/control_socket.cpp session/glance.cpp
          session/protocol.cpp session/session.cpp
          causal/code_map.cpp causal/experimenter.cpp causal/preparation.cpp causal/progress.cpp
          functions/catalog.cpp functions/planner.cpp functions/throttle.cpp
          metrics/metric_source.cpp metrics/process_metrics.cpp metrics/system_metrics.cpp
          gpu/amd_cards.cpp gpu/amd_status.cpp gpu/amd_table.cpp gpu/device_sampler.cpp gpu/metric_reader.cpp
          gpu/cuda_tool.cpp gpu/devices.cpp gpu/gpu_process.cpp gpu/gpu_status.cpp gpu/graph_nodes.cpp
          gpu/launches.cpp gpu/nvml_reader.cpp gpu/problems.cpp gpu/queues.cpp gpu/record_checks.cpp
          gpu/rocm_problems.cpp gpu/rocm_process.cpp
          parallel/channels.cpp parallel/code_places.cpp parallel/communicators.cpp parallel/mpi_calls.cpp
          parallel/beat.cpp parallel/openmp_runtime.cpp parallel/parallel_process.cpp parallel/ranks.cpp
          portable/device_clock.cpp portable/portable_process.cpp portable/queue_labels.cpp portable/untimed.cpp
  USES timeloom_annotate timeloom_causal timeloom_instrument timeloom_symbols timeloom_trace timeloom_wire dep::pfm ${CMAKE_DL_LIBS})
