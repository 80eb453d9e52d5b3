timeloom_library(import
  SOURCES database.cpp gzip.cpp importers.cpp input.cpp
          nsys/cuda.cpp nsys/export.cpp nsys/importer.cpp nsys/nvtx.cpp nsys/os.cpp nsys/queues.cpp
  USES timeloom_trace dep::sqlite dep::zlib)
