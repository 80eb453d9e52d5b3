#include "record/ending.h"

#include "base/console.h"

namespace timeloom::record {

void say(const Ending& ending) {
  for (const trace::Diagnostic& diagnostic : ending.diagnostics) say(diagnostic);
  ending.is_whole ? console::notice(ending.verdict) : console::error(ending.verdict);
}

}  // namespace timeloom::record
