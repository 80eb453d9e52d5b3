# A user's project, which the tests build against an installation.
cmake_minimum_required(VERSION 3.16)
project(user C)
find_package(timeloom 0.1 REQUIRED)

add_executable(annotated annotated.c)
target_link_libraries(annotated PRIVATE timeloom::annotate pthread)
add_executable(counter counter.c)
target_link_libraries(counter PRIVATE timeloom::reader)
add_custom_target(recorded ALL COMMAND timeloom::timeloom profile -f -o recorded $<TARGET_FILE:annotated>)
