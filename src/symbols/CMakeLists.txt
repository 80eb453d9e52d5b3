timeloom_library(symbols
  SOURCES debug_file.cpp elf_file.cpp line_table.cpp module_names.cpp symbol_table.cpp unwind_table.cpp
          unwinder.cpp
  USES timeloom_base dep::dw)
