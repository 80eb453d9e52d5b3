#include "record/census.h"

#include "base/file.h"
#include "base/format.h"
#include "record/proc.h"

namespace timeloom::record {

void Census::end(pid_t pid, trace::TrackId track, trace::Nanos time) {
  for (Program& program : programs_[pid]) {
    if (program.threads->process() == track) program.end = time;
  }
}

Census::Program* Census::find(const Who& who, trace::Nanos time) {
  const auto found = programs_.find(who.pid);
  if (found == programs_.end() || found->second.empty()) return nullptr;
  for (Program& program : found->second) {
    if (who.since && program.reported_at ? *program.reported_at >= *who.since : program.end >= time) {
      return &program;
    }
  }
  return who.since ? nullptr : &found->second.back();
}

Thread* Census::thread_of(Program& program, const Who& who) {
  if (program.shares_pids) return &program.threads->with_tid(static_cast<uint32_t>(who.tid));
  constexpr size_t most_remembered = size_t{1} << 16;
  if (program.own_tids.size() == most_remembered) program.own_tids.clear();
  const auto [own, is_new] = program.own_tids.try_emplace(who.tid);
  if (is_new) {
    const std::string status = read_file(text("/proc/{}/task/{}/status", who.pid, who.tid)).value_or("");
    const std::vector<uint64_t> tids = numbers_after(status, "NSpid:");
    own->second = tids.empty() ? 0 : static_cast<uint32_t>(tids.back());
  }
  return own->second != 0 ? &program.threads->with_tid(own->second) : nullptr;
}

std::vector<pid_t> Census::living() const {
  std::vector<pid_t> pids;
  for (const auto& [pid, programs] : programs_) {
    if (!programs.empty() && programs.back().end == trace::time_limit) pids.push_back(pid);
  }
  return pids;
}

void Census::forget_before(trace::Nanos time) {
  // The kernel takes a large process apart for a while after its exit.
  constexpr trace::Nanos margin = 5'000'000'000;
  for (auto at = programs_.begin(); at != programs_.end();) {
    std::erase_if(at->second, [time](const Program& program) { return program.end < time - margin; });
    for (Program& program : at->second) program.threads->tidy();
    at = at->second.empty() ? programs_.erase(at) : std::next(at);
  }
}

}  // namespace timeloom::record
