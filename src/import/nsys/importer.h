#pragma once

#include "import/importers.h"

namespace timeloom::import::nsys {

// Reads the SQLite export of Nsight Systems, schemas 2.9 to 3.25.
void convert(const Input& input, const trace::Writer::Sink& sink);

}  // namespace timeloom::import::nsys
