#include "record/proc.h"

#include <unistd.h>

#include <charconv>
#include <climits>
#include <csignal>
#include <map>
#include <set>

#include "base/file.h"
#include "base/format.h"
#include "base/text.h"

namespace timeloom::record {
namespace {

int64_t read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

std::set<pid_t>& own_helpers() {
  static std::set<pid_t> helpers;
  return helpers;
}

}  // namespace

bool proc_is_ours() {
  static const bool is_ours = link_target("/proc/self") == std::to_string(getpid());
  return is_ours;
}

int64_t wall_clock_ns() { return read_clock(CLOCK_REALTIME); }
int64_t thread_cpu_ns() { return read_clock(CLOCK_THREAD_CPUTIME_ID); }

std::vector<uint64_t> numbers_after(std::string_view lines, std::string_view key) {
  size_t at = lines.find(key);
  while (at != 0 && at != std::string_view::npos && lines[at - 1] != '\n') at = lines.find(key, at + 1);
  std::vector<uint64_t> numbers;
  if (at == std::string_view::npos) return numbers;
  const char* const end = lines.data() + lines.size();
  for (const char* next = lines.data() + at + key.size();;) {
    while (next != end && (*next == ' ' || *next == '\t')) ++next;
    uint64_t number = 0;
    const auto [after, error] = std::from_chars(next, end, number);
    if (error != std::errc()) return numbers;
    numbers.push_back(number);
    next = after;
  }
}

std::optional<uint64_t> number_after(std::string_view lines, std::string_view key) {
  const std::vector<uint64_t> numbers = numbers_after(lines, key);
  return numbers.empty() ? std::nullopt : std::optional(numbers[0]);
}

std::optional<ProcessStatus> process_status(pid_t pid) {
  const std::string line = proc_is_ours() ? read_line(text("/proc/{}/stat", pid)) : "";
  const size_t open = line.find('(');
  const size_t close = line.rfind(") ");
  if (open == std::string::npos || close == std::string::npos) return std::nullopt;
  enum : uint8_t { state = 0, parent = 1, user_time = 11, system_time = 12, threads = 17 };
  const std::vector<std::string_view> fields = split(std::string_view(line).substr(close + 2), ' ');
  if (fields.size() <= threads) return std::nullopt;
  const auto number = [&](size_t field) { return parse_integer(fields[field]).value_or(0); };
  // A main thread that has left the others running is a zombie, but its process is not.
  return ProcessStatus{pid, static_cast<pid_t>(number(parent)), line.substr(open + 1, close - open - 1),
                       fields[state] == "Z" && number(threads) <= 1,
                       (number(user_time) + number(system_time)) * (1'000'000'000 / sysconf(_SC_CLK_TCK))};
}

bool process_exists(pid_t pid) { return kill(pid, 0) == 0 || errno != ESRCH; }

void set_own_helper(pid_t pid, bool is_helper) {
  if (is_helper) {
    own_helpers().insert(pid);
  } else {
    own_helpers().erase(pid);
  }
}

std::vector<ProcessStatus> descendants(const std::vector<pid_t>& roots) {
  std::multimap<pid_t, ProcessStatus> by_parent;
  for (const std::string& name : list_folder("/proc")) {
    const std::optional<int64_t> pid = parse_integer(name);
    const std::optional<ProcessStatus> status = pid ? process_status(static_cast<pid_t>(*pid)) : std::nullopt;
    if (status && !status->is_zombie && status->pid != getpid() && !own_helpers().contains(status->pid)) {
      by_parent.emplace(status->parent, *status);
    }
  }
  std::vector<ProcessStatus> found;
  const auto take_children = [&](pid_t parent) {
    while (auto child = by_parent.extract(parent)) found.push_back(std::move(child.mapped()));
  };
  for (const pid_t root : roots.empty() ? std::vector{getpid()} : roots) take_children(root);
  for (size_t done = 0; done < found.size();) take_children(found[done++].pid);
  return found;
}

std::vector<pid_t> threads_of(pid_t pid) {
  std::vector<pid_t> tids;
  for (const std::string& name : list_folder(text("/proc/{}/task", pid))) {
    if (const std::optional<int64_t> tid = parse_integer(name)) tids.push_back(static_cast<pid_t>(*tid));
  }
  return tids;
}

std::optional<ThreadStatus> thread_status(pid_t pid, pid_t tid) {
  const std::string line = read_line(text("/proc/{}/task/{}/stat", pid, tid));
  const size_t close = line.rfind(") ");
  if (close == std::string::npos) return std::nullopt;
  enum : uint8_t { state = 0, cpu = 36 };
  const std::vector<std::string_view> fields = split(std::string_view(line).substr(close + 2), ' ');
  if (fields.size() <= cpu || fields[state] == "Z" || fields[state] == "X") return std::nullopt;
  return ThreadStatus{fields[state] == "R", static_cast<uint32_t>(parse_integer(fields[cpu]).value_or(0))};
}

std::vector<std::string> split_command_line(std::string_view packed) {
  if (packed.ends_with('\0')) packed.remove_suffix(1);
  if (packed.empty()) return {};
  const std::vector<std::string_view> words = split(packed, '\0');
  return {words.begin(), words.end()};
}

std::string read_line(const std::string& path) { return std::string(trim(read_file(path).value_or(""))); }

std::string link_target(const std::string& path) {
  std::string target(PATH_MAX, '\0');
  target.resize(
      static_cast<size_t>(std::max<ssize_t>(readlink(path.c_str(), target.data(), target.size()), 0)));
  return target;
}

}  // namespace timeloom::record
