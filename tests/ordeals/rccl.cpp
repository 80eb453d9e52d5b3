#include "module.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int ncclGroupStart();
extern "C" int ncclGroupEnd();
// NOLINTEND(readability-identifier-naming)

void step() { require(ncclGroupStart() == 0 && ncclGroupEnd() == 0); }
