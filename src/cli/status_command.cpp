#include "base/error.h"
#include "base/format.h"
#include "cli/commands.h"
#include "record/status.h"

namespace timeloom::cli {

int run_status(const Words& words) {
  bool wants_help = false;
  bool wants_counters = false;
  bool unused = false;
  const std::vector<Flag> flags = {
      boolean_flag("environment", 'e', "Accepted. The machine is always described.", unused),
      boolean_flag("all", 0, "", unused),
      boolean_flag("network", 'n', "", unused),
      boolean_flag("counters", 0, "List the hardware counters that can be recorded.", wants_counters),
      help_flag(wants_help),
  };
  if (const Words others = parse(words, flags, false); !others.empty()) {
    throw wrong_call(text("status takes no file or program. Did you mean `timeloom stats {}`?", others[0]));
  }
  if (wants_help) {
    print(
        text("Says what can be recorded on this machine and, for what cannot, why not and the fix.\n\n"
             "Usage: timeloom status [flags]\n\nFlags:\n{}\nExample:\n  timeloom status -e\n",
             describe(flags)));
  } else {
    print(wants_counters ? "This version of Timeloom records no hardware counters.\n"
                         : record::describe_status());
  }
  return 0;
}

}  // namespace timeloom::cli
