// What the page can ask of a trace. docs/viewer.md lists the routes.
#pragma once

#include "serve/editions.h"
#include "serve/http.h"

namespace timeloom::serve {

// For a path under /api/. It does not throw.
Response answer(Editions& editions, const Request& request);

}  // namespace timeloom::serve
