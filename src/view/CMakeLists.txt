# scripts/build installs the page's packages. Without them the viewer is left out, and `view` says so.
set(viewer ${PROJECT_SOURCE_DIR}/viewer)
find_program(NODE node NO_CACHE)
if(NOT NODE OR NOT EXISTS ${viewer}/node_modules/vite)
  message(NOTICE "The viewer is left out, as Node.js or the packages of viewer/ were not found.")
else()
  set(page ${PROJECT_BINARY_DIR}/viewer/index.html)
  file(GLOB_RECURSE page_sources CONFIGURE_DEPENDS ${viewer}/src/*)
  add_custom_command(OUTPUT ${page}
    COMMAND ${NODE} node_modules/vite/bin/vite.js build --logLevel warn --outDir ${PROJECT_BINARY_DIR}/viewer --emptyOutDir
    DEPENDS ${page_sources} ${viewer}/index.html ${viewer}/vite.config.ts ${viewer}/package-lock.json
    WORKING_DIRECTORY ${viewer}
    COMMENT "Building the viewer's page")
  set_source_files_properties(page.cpp PROPERTIES OBJECT_DEPENDS ${page} COMPILE_DEFINITIONS TIMELOOM_PAGE="${page}")
endif()

timeloom_library(view
  SOURCES analyst.cpp
          comparison.cpp decoding.cpp details.cpp layers.cpp links.cpp messages.cpp nesting.cpp page.cpp projection.cpp search.cpp sheet.cpp
          store.cpp summary.cpp tables.cpp tiles.cpp timeline.cpp tree.cpp
  USES timeloom_report timeloom_analyze timeloom_diff)
