#include "record/cpu/waiting_threads.h"

#include "base/format.h"
#include "base/text.h"
#include "record/proc.h"
#include "symbols/registers.h"

namespace timeloom::record {
namespace {

// The line is "running", or a call's number, perhaps its arguments, and then the two.
std::optional<wire::cpu::Registers> parse_registers(std::string_view line) {
  std::vector<std::string_view> words = split(trim(line), ' ');
  if (words.size() < 3) return std::nullopt;
  wire::cpu::Registers registers{};
  registers[symbols::Registers::sp] = take_hexadecimal(words[words.size() - 2]).value_or(0);
  registers[symbols::Registers::ip] = take_hexadecimal(words.back()).value_or(0);
  return registers[symbols::Registers::sp] != 0 ? std::optional(registers) : std::nullopt;
}

}  // namespace

bool WaitingThreads::look(const std::vector<pid_t>& pids, trace::Nanos now, bool wants_all,
                          const Visit& visit) {
  bool is_allowed = true;
  std::map<pid_t, Seen> before = std::exchange(threads_, {});
  for (const pid_t pid : pids) {
    for (const pid_t tid : threads_of(pid)) {
      const std::string folder = text("/proc/{}/task/{}/", pid, tid);
      Seen& seen = threads_[tid] = {read_line(folder + "schedstat")};
      const auto known = before.find(tid);
      const bool has_waited = known != before.end() && known->second.progress == seen.progress;
      if (has_waited) seen.visited_at = known->second.visited_at;
      if (!wants_all && (!has_waited || now < seen.visited_at + repeat_)) continue;
      seen.visited_at = now;
      const std::optional<std::string> line = read_file(folder + "syscall");
      is_allowed &= line || (errno != EPERM && errno != EACCES);
      if (const auto registers = parse_registers(line.value_or(""))) visit({pid, tid}, *registers);
    }
  }
  return is_allowed;
}

}  // namespace timeloom::record
