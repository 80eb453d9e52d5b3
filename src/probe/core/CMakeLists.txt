timeloom_probe(core
  SOURCES annotate.cpp calls.cpp environment.cpp lane.cpp names.cpp next_symbol.cpp process.cpp
          process_hooks.cpp ranges.cpp recorder_link.cpp stacks.cpp thread_hooks.cpp usage.cpp
  USES timeloom_annotate)
