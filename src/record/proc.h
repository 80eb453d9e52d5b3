// What /proc says of other processes.
#pragma once

#include <sys/types.h>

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

std::optional<ProcessStatus> process_status(pid_t pid);

// One system call, but true for a zombie too.
bool process_exists(pid_t pid);

// Says that a child is, or is no longer, one of ours that is no part of the job.
void set_own_helper(pid_t pid, bool is_helper);

// The live processes of the job below this one, parents first.
std::vector<ProcessStatus> descendants();

// Splits the content of /proc/PID/cmdline.
std::vector<std::string> split_command_line(std::string_view packed);

// A file's text without the blanks around it, or "".
std::string read_line(const std::string& path);

// "" if it is no link.
std::string link_target(const std::string& path);

}  // namespace timeloom::record
