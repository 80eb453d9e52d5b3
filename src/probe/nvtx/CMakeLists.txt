timeloom_probe(nvtx
  SOURCES injection.cpp payload.cpp
  USES timeloom_probe_core)
