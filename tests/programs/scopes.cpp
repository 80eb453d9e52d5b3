// Every macro of annotate.h, from C++, from C and from a shared library.
#include <timeloom/annotate.h>

#include <cstdio>

extern "C" int scopes_in_c(void);
void in_library();

namespace {

struct Global {
  Global() noexcept { TIMELOOM_SCOPE("constructor"); }
} global;

void fail() {
  TIMELOOM_SCOPE("left by an exception");
  throw 1;
}

}  // namespace

int main() {
  TIMELOOM_SCOPE("main");
  try {
    fail();
  } catch (int) {
    TIMELOOM_MARK("caught");
  }
  for (int i = 0; i < 3; ++i) {
    TIMELOOM_COUNTER("queue", i - 1);
    TIMELOOM_PROGRESS("item");
  }
  timeloom_counter("ratio", 0.25);
  in_library();
  std::printf("%d %d\n", scopes_in_c(), timeloom_enabled());
}
