// Where sessions are found: each has a Unix socket with its name, in a folder that only its user can enter.
#pragma once

#include <sys/types.h>

#include "base/file.h"

namespace timeloom::record {

inline constexpr const char* sessions_variable = "TIMELOOM_SESSIONS";

// Throws Error for a name that a session cannot have.
void check_session_name(std::string_view name);
// Under a launcher, each rank's has a suffix.
std::string with_own_rank(const std::string& name);
std::string_view without_rank(std::string_view name);

class SessionFolder {
 public:
  // Makes it if need be. Throws Error if that fails, or it is another user's.
  SessionFolder();

  const std::string& path() const { return path_; }
  std::vector<std::string> names() const;

  // Empty if a session that lives has the name. Throws Error.
  Fd listen(const std::string& name) const;
  // Sets errno on failure, to ECONNREFUSED for a socket that is stale, which is then removed.
  Fd connect(const std::string& name) const;
  void remove(const std::string& name) const;

  // Where a `start` waits for its `launch`.
  std::string pending_path(const std::string& name) const;

 private:
  // Nobody else then binds or removes a socket.
  Fd lock() const;
  Fd try_connect(const std::string& name) const;

  std::string path_;
  Fd folder_;
};

// As the kernel says, so it holds whatever the folder's permissions are.
bool is_of_own_user(const Fd& connection);

}  // namespace timeloom::record
