#include "record/session/address.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/error.h"
#include "base/format.h"
#include "record/parallel/ranks.h"

namespace timeloom::record {
namespace {

constexpr size_t longest_name = 64;
constexpr std::string_view rank_suffix = ".rank-";

Fd new_socket() { return Fd(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)); }

// By the descriptor, since the folder's own path may be too long for an address.
sockaddr_un address_in(const Fd& folder, const std::string& name) {
  sockaddr_un address{.sun_family = AF_UNIX};
  text("/proc/self/fd/{}/{}", folder.get(), name).copy(address.sun_path, sizeof address.sun_path - 1);
  return address;
}

}  // namespace

void check_session_name(std::string_view name) {
  const auto is_plain = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '-' || c == '_' || c == '.';
  };
  if (!name.empty() && name.size() <= longest_name && name[0] != '.' && name[0] != '-' &&
      std::ranges::all_of(name, is_plain)) {
    return;
  }
  throw wrong_call(
      text("a session cannot be named \"{}\". Use up to {} letters and digits, and after the first also ., - "
           "and _.",
           name, longest_name));
}

std::string with_own_rank(const std::string& name) {
  const std::optional<int64_t> rank = own_membership().rank;
  return rank ? text("{}{}{}", name, rank_suffix, *rank) : name;
}

std::string_view without_rank(std::string_view name) { return name.substr(0, name.rfind(rank_suffix)); }

// TMPDIR and XDG_RUNTIME_DIR differ between a batch job and its user's shell.
SessionFolder::SessionFolder() {
  const char* given = getenv(sessions_variable);
  path_ = given != nullptr && *given != '\0' ? given : text("/tmp/timeloom-sessions-{}", geteuid());
  const int code = mkdir(path_.c_str(), 0700) == 0 || errno == EEXIST ? 0 : errno;
  folder_ = Fd(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  const std::string failure = folder_ ? "" : errno_text(code != 0 ? code : errno);
  struct stat status{};
  if (folder_ && fstat(folder_.get(), &status) == 0 && status.st_uid == geteuid() &&
      (status.st_mode & (S_IWGRP | S_IWOTH)) == 0) {
    return;
  }
  throw Error(text(
      "sessions cannot be kept in {}: {}. Set {} to a folder of your own, for all the commands of a session.",
      path_, folder_ ? "it is another user's, or others may write to it" : failure, sessions_variable));
}

std::vector<std::string> SessionFolder::names() const {
  std::vector<std::string> names = list_folder(path_);
  std::erase_if(names, [this](const std::string& name) {
    struct stat status{};
    return fstatat(folder_.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0 ||
           !S_ISSOCK(status.st_mode);
  });
  return names;
}

// Its holder may have been stopped, so the wait is bounded.
Fd SessionFolder::lock() const {
  Fd holder(openat(folder_.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  for (int tries = 0; tries < 2000 && flock(holder.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
       ++tries) {
    usleep(1000);
  }
  return holder;
}

Fd SessionFolder::try_connect(const std::string& name) const {
  Fd connection = new_socket();
  const sockaddr_un address = address_in(folder_, name);
  if (::connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) {
    return connection;
  }
  const int code = errno;
  connection = Fd();
  errno = code;
  return {};
}

Fd SessionFolder::listen(const std::string& name) const {
  const Fd held = lock();
  if (try_connect(name) || errno == EAGAIN) return {};
  if (errno == ECONNREFUSED) remove(name);
  Fd listener = new_socket();
  const sockaddr_un address = address_in(folder_, name);
  if (bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
      fchmodat(folder_.get(), name.c_str(), 0600, 0) == 0 && ::listen(listener.get(), 128) == 0) {
    return listener;
  }
  throw Error(text("cannot make the socket {}/{}: {}. Set {} to a folder on a local disk, with room in it.",
                   path_, name, errno_text(errno), sessions_variable));
}

Fd SessionFolder::connect(const std::string& name) const {
  if (Fd connection = try_connect(name); connection || errno != ECONNREFUSED) return connection;
  int code = 0;
  {
    const Fd held = lock();
    if (Fd connection = try_connect(name)) return connection;
    code = errno;
    if (code == ECONNREFUSED) remove(name);
  }
  errno = code;
  return {};
}

void SessionFolder::remove(const std::string& name) const {
  struct stat status{};
  if (fstatat(folder_.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISSOCK(status.st_mode)) {
    unlinkat(folder_.get(), name.c_str(), 0);
  }
}

std::string SessionFolder::pending_path(const std::string& name) const {
  return text("{}/.start-{}", path_, name);
}

bool is_of_own_user(const Fd& connection) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

}  // namespace timeloom::record
