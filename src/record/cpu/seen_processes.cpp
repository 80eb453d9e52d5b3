#include "record/cpu/seen_processes.h"

#include "base/format.h"
#include "record/proc.h"

namespace timeloom::record {

bool SeenProcess::is_in(CpuOptions::Scope scope) const {
  using Scope = CpuOptions::Scope;
  return pid > 0 && (scope == Scope::system_wide || (scope == Scope::process_tree && is_of_job));
}

void SeenProcess::read_maps(trace::Nanos time) {
  maps_are_old_at = time + 500'000'000;
  if (const std::optional<std::string> maps = read_file(text("/proc/{}/maps", pid)); maps && !maps->empty()) {
    space.set_all(*maps, time);
  }
}

SeenProcess& SeenProcesses::operator[](pid_t pid) {
  const auto [found, is_new] = processes_.try_emplace(pid);
  if (!is_new) return found->second;
  found->second.pid = pid;
  found->second.is_of_job = !is_system_wide_;
  if (is_system_wide_) out_.names.emplace_back(pid, read_line(text("/proc/{}/comm", pid)));
  return found->second;
}

bool SeenProcesses::any_runs_python() const {
  return std::ranges::any_of(processes_, [](const auto& entry) { return entry.second.python.has_value(); });
}

void SeenProcesses::read_known_maps_again(trace::Nanos time) {
  for (auto& [pid, process] : processes_) {
    if (!process.space.empty()) process.read_maps(time);
  }
}

std::vector<pid_t> SeenProcesses::forget_the_dead() {
  std::vector<pid_t> dead;
  for (auto& [pid, process] : processes_) {
    const bool is_gone = pid > 0 && !process_exists(pid);
    if (std::exchange(process.was_gone, is_gone) && is_gone) dead.push_back(pid);
  }
  for (const pid_t pid : dead) processes_.erase(pid);
  return dead;
}

}  // namespace timeloom::record
