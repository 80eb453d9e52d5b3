timeloom_library(report IN_READER
  SOURCES collective_groups.cpp destination.cpp distributions.cpp formats.cpp frames.cpp gpu_work.cpp lock_waits.cpp
          measures.cpp path_tables.cpp prose.cpp query.cpp repeats.cpp selected_graph.cpp steps.cpp tables/dependencies.cpp
          range_sweep.cpp registry.cpp selection.cpp stack_totals.cpp stats.cpp summary.cpp table.cpp
          tables/allocations.cpp tables/calls.cpp tables/collectives.cpp tables/counters.cpp tables/diagnostics.cpp
          tables/events.cpp tables/frames.cpp tables/gpu_summaries.cpp tables/gpu_time.cpp tables/gpu_trace.cpp
          tables/kernel_launches.cpp tables/locks.cpp tables/metrics.cpp tables/paths.cpp tables/range_metrics.cpp
          tables/range_projections.cpp tables/ranges.cpp
          tables/stacks.cpp tables/steps.cpp tables/thread_states.cpp tables/tracks.cpp tables/unified_memory.cpp
          parallel_reports.cpp rank_numbers.cpp team.cpp tables/mpi.cpp tables/rank_list.cpp tables/rank_phases.cpp
          tables/rank_summary.cpp tables/runtimes.cpp function_calls.cpp hot_functions.cpp tables/functions.cpp
          causal_ranking.cpp tables/experiments.cpp where.cpp whereabouts.cpp
  USES timeloom_causal timeloom_graph ${CMAKE_DL_LIBS})
