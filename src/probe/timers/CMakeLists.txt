timeloom_probe(timers
  SOURCES timers.cpp
  USES timeloom_probe_core rt)
