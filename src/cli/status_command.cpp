#include "base/error.h"
#include "base/format.h"
#include "cli/commands.h"
#include "record/cpu/counters.h"
#include "record/gpu/gpu_status.h"
#include "record/status.h"

namespace timeloom::cli {

int run_status(const Words& words) {
  bool wants_counters = false;
  bool unused = false;
  std::string sysfs_root = "/sys";
  const std::vector<Flag> flags = {
      boolean_flag("environment", 'e', "Accepted. The machine is always described.", unused),
      boolean_flag("all", 0, "", unused),
      boolean_flag("network", 'n', "", unused),
      boolean_flag("counters", 0,
                   "List the counters of the CPU and the GPUs here, or of the GPU chip CHIP, such as GH100.",
                   wants_counters),
      value_flag("sysfs-root", 0, "FOLDER", "Look for AMD GPUs here, in place of /sys.",
                 [&](const std::string& value) { sysfs_root = value; }),
  };
  const Words others =
      parse_or_help(words, flags, false,
                    "Says what can be recorded on this machine and, for what cannot, why not and the fix.\n\n"
                    "Usage: timeloom status [flags] [CHIP]\n\nFlags:\n",
                    "\nExamples:\n  timeloom status -e\n");
  if (others.size() > (wants_counters ? 1 : 0)) {
    throw wrong_call(text("status takes no file or program. Did you mean `timeloom stats {}`?", others[0]));
  }
  print(wants_counters ? (others.empty() ? record::describe_cpu_counters() + "\n" : "") +
                             record::describe_gpu_counters(others.empty() ? "" : others[0])
                       : record::describe_status(sysfs_root));
  return 0;
}

}  // namespace timeloom::cli
