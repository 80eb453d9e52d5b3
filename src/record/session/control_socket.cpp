#include "record/session/control_socket.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "record/proc.h"

namespace timeloom::record {

ControlSocket::ControlSocket(const Options& options) {
  remove_stale_sockets();
  // Containers that share the folder may also share a pid.
  for (int tries = 0; !socket_; ++tries) {
    name_ = !options.session.empty() ? with_own_rank(options.session)
                                     : text("{}-{}{}", options.starts_later ? "launch" : "profile", getpid(),
                                            tries > 0 ? text(".{}", tries) : "");
    socket_ = folder_.listen(name_);
    if (socket_ || options.session.empty()) continue;
    throw Error(
        text("the session {0} exists. Choose another name, or end that one with `timeloom shutdown --session "
             "{0}`.",
             name_));
  }
}

// Nobody would ever ask for those of killed recorders that have no name.
void ControlSocket::remove_stale_sockets() const {
  for (const std::string& name : folder_.names()) {
    const std::optional<int64_t> pid =
        name.starts_with("profile-") ? parse_integer(name.substr(8)) : std::nullopt;
    if (pid && !process_exists(static_cast<pid_t>(*pid))) folder_.connect(name);
  }
}

void ControlSocket::add_descriptors(std::vector<pollfd>& watched) const {
  watched.push_back({socket_.get(), POLLIN, 0});
  for (const Fd& connection : waiting_) watched.push_back({connection.get(), POLLIN, 0});
}

std::optional<ControlSocket::Request> ControlSocket::next() {
  constexpr size_t most_waiting = 16;
  if (Fd connection(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)); connection) {
    if (is_of_own_user(connection)) waiting_.push_back(std::move(connection));
    if (waiting_.size() > most_waiting) waiting_.pop_front();
  }
  for (auto at = waiting_.begin(); at != waiting_.end();) {
    std::optional<Fields> fields = receive_fields(*at);
    if (!fields) {
      ++at;
      continue;
    }
    Request request = {std::move(*fields), std::move(*at)};
    at = waiting_.erase(at);
    if (!request.fields.get("do").empty() && send_fields(request.connection, Fields().set("taken", 1))) {
      return request;
    }
  }
  return std::nullopt;
}

}  // namespace timeloom::record
