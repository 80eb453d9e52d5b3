#include "module.h"

extern "C" int rocJpegStreamParse(void* handle, int result);  // NOLINT(readability-identifier-naming)

void step() { require(rocJpegStreamParse(nullptr, 0) == 0); }
