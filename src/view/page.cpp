#include "view/page.h"

#include "base/error.h"

#ifdef TIMELOOM_PAGE
asm(".pushsection .rodata\n.local timeloom_page\ntimeloom_page:\n.incbin \"" TIMELOOM_PAGE
    "\"\n.byte 0\n.popsection");
#else
asm(".pushsection .rodata\n.local timeloom_page\ntimeloom_page:\n.byte 0\n.popsection");
#endif
extern "C" __attribute__((visibility("hidden"))) const char timeloom_page[];  // NOLINT(*-c-arrays)

namespace timeloom::view {

std::string_view page() {
  const std::string_view whole = timeloom_page;
  if (whole.empty()) {
    throw Error(
        "this build has no viewer, which needs Node.js 18 and npm. Install them and run scripts/build "
        "again.");
  }
  return whole;
}

std::string_view page_policy() {
  const std::string_view rest = page().substr(page().find("default-src"));
  return rest.substr(0, rest.find('"'));
}

}  // namespace timeloom::view
