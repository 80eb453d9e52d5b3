#include "record/cpu/cpu_status.h"

#include <sys/wait.h>
#include <unistd.h>

#include "base/format.h"
#include "record/cpu/counters.h"
#include "record/cpu/perf_events.h"
#include "record/cpu/remote_memory.h"

namespace timeloom::record {
namespace {

bool can_read_a_child() {
  static const uint64_t known = 1;
  const pid_t child = fork();
  if (child == 0) _exit(pause());
  if (child < 0) return false;
  RemoteMemory memory;
  memory.look_at(child);
  uint64_t found = 0;
  memory.read(reinterpret_cast<uintptr_t>(&known), &found, sizeof found);
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  return found == known;
}

}  // namespace

std::vector<Finding> check_cpu() {
  allow_many_files();
  const PerfEvents events = open_perf_events({}, {getpid()}, true);
  const bool has_perf = !events.rings.empty();
  perf_event_attr anything{
      .type = PERF_TYPE_SOFTWARE, .size = sizeof anything, .config = PERF_COUNT_SW_DUMMY};
  anything.exclude_kernel = 1;
  const bool has_system = has_perf && open_event(anything, -1, sched_getcpu());
  const bool has_kernel = has_perf && events.has_kernel;
  const bool has_counters = has_hardware_counters();
  const bool reads_memory = can_read_a_child();
  const auto needs = [has_perf](int level) {
    return has_perf ? text("{}. It takes {} or less, or CAP_PERFMON.", paranoid_setting(), level)
                    : "Needs perf events.";
  };
  return {
      {"perf events", has_perf,
       has_perf
           ? "samples and context switches of the program's own processes"
           : text("Timers sample in their place, at the kernel's tick rate, and thread states are sums: {}.",
                  events.failure)},
      {"kernel stacks", has_kernel, has_kernel ? "time in the kernel is sampled too" : needs(1)},
      {"system-wide", has_system,
       has_system ? "with --sample=system-wide and --cpuctxsw=system-wide" : needs(0)},
      {"cpu counters", has_counters,
       has_counters ? "`timeloom status --counters` lists them"
       : has_perf ? "This CPU, or this virtual machine, shows none. Software events such as page-faults work."
                  : needs(2)},
      {"python stacks", reads_memory || !has_perf,
       reads_memory || !has_perf
           ? "of CPython 3.10 to 3.14"
           : "The recorder may not read a child's memory. Set kernel.yama.ptrace_scope to 1 or less, or use "
             "--sampling-method=timer."}};
}

}  // namespace timeloom::record
