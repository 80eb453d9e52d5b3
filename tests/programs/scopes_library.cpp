#include <timeloom/annotate.h>

namespace {

// This runs before the constructor of the preloaded probe.
struct Global {
  Global() noexcept { TIMELOOM_SCOPE("library constructor"); }
} global;

}  // namespace

void in_library() { TIMELOOM_SCOPE("in a library"); }
