timeloom_probe(pytorch
  SOURCES operators.cpp
  USES timeloom_probe_core)
configure_file(sitecustomize.py ${PROJECT_BINARY_DIR}/lib/timeloom-pytorch/sitecustomize.py COPYONLY)
