timeloom_library(serve
  SOURCES browser.cpp editions.cpp guard.cpp http.cpp routes.cpp viewer.cpp
  USES timeloom_view timeloom_export timeloom_import timeloom_query dep::event_http)
