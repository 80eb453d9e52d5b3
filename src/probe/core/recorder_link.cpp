#include "probe/core/recorder_link.h"

#include <fcntl.h>
#include <sys/resource.h>

#include <cstring>

#include "probe/core/process.h"
#include "probe/core/raw.h"

namespace timeloom::probe {
namespace {

raw::Descriptor new_socket() {
  return raw::Descriptor(syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

bool is_busy(int error) {
  return error == EAGAIN || error == ETOOMANYREFS || error == EPIPE || error == EINTR;
}

// Returns 0 or the errno.
int transmit(const raw::Descriptor& socket, wire::Message& message, const char* path, int file) {
  const sockaddr_un address = wire::socket_address(settings.socket_id);
  if (!socket || syscall(SYS_connect, socket.get(), &address, wire::socket_address_size) != 0) return errno;

  const size_t path_size = path != nullptr ? strnlen(path, wire::max_message_path) : 0;
  std::array<iovec, 2> parts = {{{&message, sizeof message}, {const_cast<char*>(path), path_size}}};
  msghdr header{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof file)> control{};
  if (file >= 0) {
    header.msg_control = control.data();
    header.msg_controllen = control.size();
    auto* rights = reinterpret_cast<cmsghdr*>(control.data());
    rights->cmsg_len = CMSG_LEN(sizeof file);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), &file, sizeof file);
  }
  return syscall(SYS_sendmsg, socket.get(), &header, MSG_NOSIGNAL) < 0 ? errno : 0;
}

int receive(const raw::Descriptor& socket, std::span<std::byte> answer, Patience& patience) {
  int file = -1;
  iovec part = {answer.data(), answer.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof file)> control{};
  msghdr header{
      .msg_iov = &part, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
  while (syscall(SYS_recvmsg, socket.get(), &header, MSG_CMSG_CLOEXEC) < 0) {
    if (errno != EAGAIN || !patience.wait()) return -1;
  }
  if (const cmsghdr* rights = CMSG_FIRSTHDR(&header)) std::memcpy(&file, CMSG_DATA(rights), sizeof file);
  return file;
}

void sign(wire::Message& message) {
  message.token = settings.token;
  message.pid = raw::pid();
  message.image = message.pid == image.pid ? image.id : 0;
  if (message.time == wire::Ticks::none) message.time = now();
}

}  // namespace

int create_shared_file(size_t size) {
  // Growing a file past this limit raises SIGXFSZ, even a file in memory.
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size) return -1;
  const auto fd = static_cast<int>(syscall(SYS_memfd_create, "timeloom", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (fd < 0) return -1;
  // The seal keeps the recorder safe from SIGBUS.
  if (syscall(SYS_ftruncate, fd, size) == 0 && syscall(SYS_fcntl, fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0) {
    return fd;
  }
  syscall(SYS_close, fd);
  return -1;
}

bool send_now(wire::Message message, const char* path) {
  sign(message);
  errno = transmit(new_socket(), message, path, -1);
  return errno == 0;
}

bool send_patiently(wire::Message message, int file) {
  sign(message);
  for (Patience patience;;) {
    const int error = transmit(new_socket(), message, nullptr, file);
    if (!is_busy(error) || !patience.wait()) return error == 0;
  }
}

int ask_recorder(wire::Message message, int file, std::span<std::byte> answer, const char* path) {
  sign(message);
  for (Patience patience;;) {
    const raw::Descriptor socket = new_socket();
    const int error = transmit(socket, message, path, file);
    if (error == 0) return receive(socket, answer, patience);
    if (!is_busy(error) || !patience.wait()) return -1;
  }
}

bool recorder_seems_dead() {
  static constinit std::atomic<uint64_t> asked_at = 0;
  static constinit std::atomic<bool> was_refused = false;
  const uint64_t gave_up_at = image.gave_up_at.load(std::memory_order_relaxed);
  if (gave_up_at == 0 || gave_up_at != process_memory->heartbeat.load(std::memory_order_relaxed) + 1) {
    return false;
  }
  if (asked_at.exchange(gave_up_at) != gave_up_at) {
    const KeepErrno keep;
    was_refused = !send_now({.kind = wire::Message::wake}) && errno == ECONNREFUSED;
  }
  return was_refused;
}

bool Patience::wait(uint64_t other_progress) {
  constexpr long limit_ns = 1'000'000'000;
  const uint64_t heartbeat = process_memory->heartbeat.load(std::memory_order_relaxed);
  if (image.gave_up_at.load(std::memory_order_relaxed) == heartbeat + 1) return false;
  if (heartbeat + other_progress != progress_) {
    progress_ = heartbeat + other_progress;
    waited_ns_ = 0;
  }
  if (waited_ns_ >= limit_ns) {
    image.gave_up_at.store(heartbeat + 1, std::memory_order_relaxed);
    return false;
  }
  // Neither time spent stopped by Ctrl-Z nor a nap that a signal cuts short is held against the recorder.
  const long nap = std::clamp(waited_ns_ / 4, 20'000L, 5'000'000L);
  const uint64_t start = wire::monotonic_ns();
  raw::sleep_ns(nap);
  waited_ns_ += std::min(nap, static_cast<long>(wire::monotonic_ns() - start));
  return true;
}

}  // namespace timeloom::probe
