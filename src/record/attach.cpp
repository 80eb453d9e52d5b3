// Records processes that were running before us.
#include <fcntl.h>
#include <unistd.h>

#include "base/format.h"
#include "base/text.h"
#include "record/proc.h"
#include "record/profile.h"
#include "record/session/session.h"
#include "record/signals.h"

namespace timeloom::record {

namespace {

// Returns its command line.
std::vector<std::string> check_attachable(pid_t pid) {
  if (!proc_is_ours()) throw Error("--pid needs the /proc of this pid namespace. Mount it.");
  const std::optional<ProcessStatus> status = process_status(pid);
  if (!status || status->is_zombie || pid == getpid()) {
    throw Error(
        text("there is no process {}. It has ended, or is in another container. `ps -e` lists those that "
             "there are.",
             pid));
  }
  const std::string facts = read_file(text("/proc/{}/status", pid)).value_or("");
  if (const std::optional<uint64_t> group = number_after(facts, "Tgid:");
      group && *group != static_cast<uint64_t>(pid)) {
    throw Error(text("{} is a thread. Give its process, with --pid {}.", pid, *group));
  }
  if (!Fd(open(text("/proc/{}/maps", pid).c_str(), O_RDONLY | O_CLOEXEC))) {
    const uint64_t user = number_after(facts, "Uid:").value_or(0);
    throw Error(
        user != geteuid()
            ? text("{} (pid {}) belongs to the user {}. Run Timeloom as that user, or as root.", status->name,
                   pid, user)
            : text(
                  "{} (pid {}) may not be looked into, as it has privileges or is not dumpable. Run Timeloom "
                  "as root, or start the program with `timeloom launch`.",
                  status->name, pid));
  }
  std::vector<std::string> command =
      split_command_line(read_file(text("/proc/{}/cmdline", pid), 64 << 10).value_or(""));
  return command.empty() ? std::vector{status->name} : command;
}

}  // namespace

void prepare_attach(Options& options) {
  if (!options.command.empty()) {
    throw wrong_call(
        text("--pid does not go with a program, such as \"{}\". Give one of the two.", options.command[0]));
  }
  if (options.capture.trigger != CaptureOptions::Trigger::none || !options.flight.slow_spans.empty()) {
    throw wrong_call(
        "ranges cannot be seen in a running process, so none can be a trigger. Start the program with "
        "`timeloom launch`.");
  }
  for (const pid_t pid : options.pids) {
    const std::vector<std::string> command = check_attachable(pid);
    if (options.command.empty()) options.command = command;
  }
  std::vector<std::string> missing =
      options.sources_were_named ? options.sources : std::vector<std::string>();
  const CpuOptions& cpu = options.cpu;
  for (const auto& [is_asked, flag] : {std::pair(options.functions.choice != nullptr, "--instrument"),
                                       {!cpu.counters.empty(), "--cpu-counters"},
                                       {cpu.range_metrics, "--range-metrics"},
                                       {cpu.wants_pytorch(), "--pytorch"},
                                       {!options.gpu.counters.empty(), "--gpu-counters"}}) {
    if (is_asked) missing.emplace_back(flag);
  }
  const bool is_warning = !missing.empty();
  options.notes.push_back({"needs_launch",
                           text("Stacks, scheduling and metrics are recorded{}. {} need probes: start the "
                                "program with `timeloom launch` or `timeloom profile`.",
                                options.capture.duration ? "" : ", until Ctrl-C",
                                is_warning ? text("These are left out: {}. They", join(missing, ", "))
                                           : "Ranges, OS calls, GPU work and MPI"),
                           "", is_warning});
  options.sources.clear();
  options.functions.choice = nullptr;
  options.cpu.counters.clear();
  options.cpu.pytorch_operators = options.cpu.pytorch_modules = false;
  options.gpu.counters.clear();
}

Outcome attach(const Options& options, bool is_quiet) {
  Signals signals;
  Session session(options);
  session.recorder()->devices().start_counters();
  session.recorder()->attach();
  session.start_first();
  if (is_quiet) session.keep_quiet();
  session.note_running(options.pids[0]);
  session.recorder()->devices().start_amd_metrics();
  bool is_over = false;
  for (trace::Nanos pause = 0; !is_over;) {
    for (bool has_signal = session.wait(pause, signals.fd()); has_signal;) {
      const std::optional<Signals::Signal> signal = signals.next();
      has_signal = signal.has_value();
      if (!signal || session.take_signal(signal->number)) continue;
      is_over |= std::ranges::count(std::array{SIGINT, SIGTERM, SIGHUP, SIGQUIT}, signal->number) > 0;
    }
    pause = session.step();
    is_over |=
        session.take_shutdown() || session.recorder() == nullptr || session.recorder()->tree().is_empty();
  }
  session.finish();
  return {session.untold()};
}

}  // namespace timeloom::record
