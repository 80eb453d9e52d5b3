// The recorder's end of the socket that probes send to.
#pragma once

#include <poll.h>

#include <deque>
#include <string>
#include <vector>

#include "base/file.h"
#include "wire/session.h"

namespace timeloom::record {

struct Received {
  wire::Message message;
  // As the kernel says, in the recorder's namespace.
  pid_t sender = 0;
  uid_t user = 0;
  std::string path;
  Mapping memory;
  // Of a question.
  Fd file;
  Fd connection;
};

// Answers a question, with a file if there is one.
void reply(const Fd& connection, std::string_view answer, const Fd& file);

class Listener {
 public:
  // Throws Error if there can be no socket.
  Listener();

  uint64_t socket_id() const { return socket_id_; }
  const wire::Token& token() const { return token_; }

  void add_descriptors(std::vector<pollfd>& watched) const;

  // Appends the messages that have the token. One that was sent before another was begun comes first.
  // Returns false if it stopped with more waiting, so that a storm of new processes cannot starve the rings.
  bool receive(std::vector<Received>& messages);

 private:
  // False if the sender has not sent yet.
  bool read_message(Fd& connection, std::vector<Received>& messages) const;

  uint64_t socket_id_;
  wire::Token token_;
  Fd socket_;
  std::deque<Fd> waiting_;
  size_t max_waiting_;
};

}  // namespace timeloom::record
