timeloom_library(report IN_READER
  SOURCES collective_groups.cpp destination.cpp distributions.cpp formats.cpp frames.cpp gpu_work.cpp lock_waits.cpp
          measures.cpp query.cpp
          range_sweep.cpp registry.cpp selection.cpp stack_totals.cpp stats.cpp summary.cpp table.cpp
          tables/allocations.cpp tables/calls.cpp tables/collectives.cpp tables/counters.cpp tables/diagnostics.cpp
          tables/events.cpp tables/frames.cpp tables/gpu_summaries.cpp tables/gpu_time.cpp tables/gpu_trace.cpp
          tables/kernel_launches.cpp tables/locks.cpp tables/metrics.cpp tables/paths.cpp tables/range_metrics.cpp
          tables/range_projections.cpp tables/ranges.cpp
          tables/stacks.cpp tables/thread_states.cpp tables/tracks.cpp tables/unified_memory.cpp
  USES timeloom_trace)
