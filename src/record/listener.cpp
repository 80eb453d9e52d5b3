#include "record/listener.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/format.h"
#include "record/random.h"

namespace timeloom::record {
namespace {

constexpr size_t accepts_at_once = 4;
constexpr int max_rounds = 128;

size_t spare_descriptors() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return std::clamp<rlim_t>(limit.rlim_cur / 4, accepts_at_once, 256);
}

Fd descriptor_in(const msghdr& header) {
  const cmsghdr* rights = CMSG_FIRSTHDR(&header);
  if (rights == nullptr || rights->cmsg_level != SOL_SOCKET || rights->cmsg_type != SCM_RIGHTS) return {};
  std::vector<Fd> all;
  for (size_t at = 0; CMSG_LEN(at + sizeof(int)) <= rights->cmsg_len; at += sizeof(int)) {
    all.emplace_back(load<int>(CMSG_DATA(rights) + at));
  }
  return all.empty() ? Fd() : std::move(all[0]);
}

}  // namespace

void reply(const Fd& connection, std::string_view answer, const Fd& file) {
  iovec part = {const_cast<char*>(answer.data()), answer.size()};
  const cmsghdr rights = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  std::string(bytes_of(rights)).append(bytes_of(file.get())).copy(control.data(), control.size());
  const msghdr header{.msg_iov = &part,
                      .msg_iovlen = 1,
                      .msg_control = control.data(),
                      .msg_controllen = file ? control.size() : 0};
  sendmsg(connection.get(), &header, MSG_NOSIGNAL);
}

Listener::Listener()
    : socket_id_(random_word()),
      token_{random_word(), random_word()},
      socket_(socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)),
      max_waiting_(spare_descriptors()) {
  const sockaddr_un address = wire::socket_address(socket_id_);
  if (!socket_ ||
      bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), wire::socket_address_size) != 0 ||
      listen(socket_.get(), INT32_MAX) != 0) {
    throw Error(text(
        "cannot open the Unix socket that probes report to: {}. Allow Unix sockets, or raise `ulimit -n`.",
        errno_text(errno)));
  }
}

void Listener::add_descriptors(std::vector<pollfd>& watched) const {
  watched.push_back({socket_.get(), POLLIN, 0});
  for (const Fd& connection : waiting_) watched.push_back({connection.get(), POLLIN, 0});
}

bool Listener::receive(std::vector<Received>& messages) {
  for (int round = 0; round < max_rounds; ++round) {
    size_t accepted = 0;
    for (; accepted < accepts_at_once; ++accepted) {
      Fd connection(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
      if (!connection) break;
      waiting_.push_back(std::move(connection));
    }
    for (Fd& connection : std::exchange(waiting_, {})) {
      if (!read_message(connection, messages)) waiting_.push_back(std::move(connection));
    }
    // A probe whose connection is closed on it tries again.
    while (waiting_.size() > max_waiting_) waiting_.pop_front();
    if (accepted < accepts_at_once) return true;
  }
  return false;
}

bool Listener::read_message(Fd& connection, std::vector<Received>& messages) const {
  Received received;
  std::array<char, wire::max_message_path> path;  // NOLINT(*-member-init): filled by recvmsg
  std::array<iovec, 2> parts = {{{&received.message, sizeof received.message}, {path.data(), path.size()}}};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{.msg_iov = parts.data(),
                .msg_iovlen = parts.size(),
                .msg_control = control.data(),
                .msg_controllen = control.size()};
  const ssize_t size = recvmsg(connection.get(), &header, MSG_CMSG_CLOEXEC);
  if (size < 0) return errno != EAGAIN;
  Fd file = descriptor_in(header);

  ucred peer{};
  socklen_t peer_size = sizeof peer;
  if (static_cast<size_t>(size) < sizeof received.message || received.message.token != token_ ||
      getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) != 0) {
    return true;
  }
  received.sender = peer.pid;
  received.user = peer.uid;
  received.path.assign(path.data(), static_cast<size_t>(size) - sizeof received.message);
  const int seals = file ? fcntl(file.get(), F_GET_SEALS) : -1;
  if (received.message.kind >= wire::Message::module) {
    received.file = std::move(file);
    received.connection = std::move(connection);
  } else if (seals > 0 && (seals & F_SEAL_SHRINK) != 0) {
    received.memory = Mapping(file);
  }
  messages.push_back(std::move(received));
  return true;
}

}  // namespace timeloom::record
