// Gets recordings that reach up to now, for `where`.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace timeloom::record {

// Each gives the paths to read, which last as long as it does, or throws Error.
class Glance {
 public:
  using Paths = std::vector<std::string>;

  Glance() = default;
  Glance(const Glance&) = delete;
  Glance& operator=(const Glance&) = delete;
  ~Glance();

  // Those that a session on this host writes are brought up to date.
  static Paths at_files(const Paths& files);
  // A dormant one is recorded for a moment.
  Paths at_session(const std::string& given);
  // So are these, unless they are a session's programs.
  Paths at_processes(const std::vector<pid_t>& pids);

 private:
  Paths at_sessions(const std::vector<std::string>& names);
  const std::string& scratch_folder();

  std::string scratch_;
};

}  // namespace timeloom::record
