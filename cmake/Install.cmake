# What `cmake --install` and the packages hold. All of it finds the rest by relative paths, so it can be moved.
# The target `product` builds that, and nothing else.

include(CMakePackageConfigHelpers)

set(generated ${PROJECT_BINARY_DIR}/share)
set(forms man bash zsh)
set(paths man/man1/timeloom.1 bash-completion/completions/timeloom zsh/site-functions/_timeloom)
set(manuals "")
if(NOT TIMELOOM_SANITIZE AND (NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR))
  foreach(form path IN ZIP_LISTS forms paths)
    get_filename_component(folder ${path} DIRECTORY)
    file(MAKE_DIRECTORY ${generated}/${folder})
    add_custom_command(OUTPUT ${generated}/${path} COMMAND timeloom manual ${form} > ${generated}/${path} DEPENDS timeloom)
    list(APPEND manuals ${generated}/${path})
    install(FILES ${generated}/${path} DESTINATION share/${folder})
  endforeach()
endif()
add_custom_target(product ALL DEPENDS timeloom timeloom_reader ${manuals})

install(TARGETS timeloom DESTINATION bin)
install(DIRECTORY ${PROJECT_BINARY_DIR}/lib/ DESTINATION lib/timeloom USE_SOURCE_PERMISSIONS PATTERN __pycache__ EXCLUDE)
install(DIRECTORY include/timeloom DESTINATION include)
install(FILES README.md CONTRIBUTING.md LICENSE DESTINATION share/doc/timeloom)
install(DIRECTORY docs DESTINATION share/doc/timeloom)

configure_file(cmake/timeloom.pc.in timeloom.pc @ONLY)
write_basic_package_version_file(timeloom-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/timeloom.pc DESTINATION lib/pkgconfig)
install(FILES cmake/timeloom-config.cmake ${PROJECT_BINARY_DIR}/timeloom-config-version.cmake DESTINATION lib/cmake/timeloom)
