timeloom_probe(osrt
  SOURCES locks.cpp system_calls.cpp
  USES timeloom_probe_core)
