// A session's end of its socket.
#pragma once

#include <poll.h>

#include <deque>

#include "record/session/address.h"
#include "record/session/protocol.h"

namespace timeloom::record {

class ControlSocket {
 public:
  struct Request {
    Fields fields;
    Fd connection;
  };

  // With no name in the options, it makes one up. Throws Error.
  explicit ControlSocket(const Options& options);
  ControlSocket(const ControlSocket&) = delete;
  ControlSocket& operator=(const ControlSocket&) = delete;
  ~ControlSocket() { folder_.remove(name_); }

  const std::string& name() const { return name_; }
  void add_descriptors(std::vector<pollfd>& watched) const;

  // Only those of this user, whose senders are still there.
  std::optional<Request> next();

 private:
  void remove_stale_sockets() const;

  SessionFolder folder_;
  std::string name_;
  Fd socket_;
  std::deque<Fd> waiting_;
};

}  // namespace timeloom::record
