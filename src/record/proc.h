// What /proc says of other processes.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace timeloom::record {

struct ProcessStatus {
  pid_t pid = 0;
  pid_t parent = 0;
  std::string name;
  // Dead, and not yet reaped.
  bool is_zombie = false;
  int64_t cpu_ns = 0;
};

// In a new pid namespace with the old /proc, its numbers are those of other processes.
bool proc_is_ours();

std::optional<ProcessStatus> process_status(pid_t pid);

// One system call, but true for a zombie too.
bool process_exists(pid_t pid);

// Says that a child is, or is no longer, one of ours that is no part of the job.
void set_own_helper(pid_t pid, bool is_helper);

// The live processes below these, parents first, or with none below this one. Ours are left out.
std::vector<ProcessStatus> descendants(const std::vector<pid_t>& roots = {});

std::vector<pid_t> threads_of(pid_t pid);

struct ThreadStatus {
  // Or ready to run.
  bool is_running = false;
  uint32_t cpu = 0;
};
// Nothing if it has ended.
std::optional<ThreadStatus> thread_status(pid_t pid, pid_t tid);

// Splits the content of /proc/PID/cmdline.
std::vector<std::string> split_command_line(std::string_view packed);

// A file's text without the blanks around it, or "".
std::string read_line(const std::string& path);

// The numbers that follow `key` on the first line that starts with it.
std::vector<uint64_t> numbers_after(std::string_view lines, std::string_view key);
std::optional<uint64_t> number_after(std::string_view lines, std::string_view key);

int64_t wall_clock_ns();
// Of the caller.
int64_t thread_cpu_ns();

// "" if it is no link.
std::string link_target(const std::string& path);

}  // namespace timeloom::record
