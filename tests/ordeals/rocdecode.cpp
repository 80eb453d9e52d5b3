#include "module.h"

extern "C" int rocDecDecodeFrame(void* handle, int result);  // NOLINT(readability-identifier-naming)

void step() { require(rocDecDecodeFrame(nullptr, 0) == 0); }
