add_subdirectory(unit)
add_subdirectory(programs)
add_subdirectory(cuda)
add_subdirectory(fuzz)
