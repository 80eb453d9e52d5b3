// Takes the recorder's signals as messages, and tells which of them the target has had as well.
//
// The target shares the recorder's process group, so that job control works. A signal to the group then
// reaches both, and must not be passed on, while one to the recorder alone must. Nothing in a signal says
// which it was. So a witness, an idle process in the same group, is asked whether it got the signal too.
#pragma once

#include <csignal>
#include <optional>

#include "base/file.h"

namespace timeloom::record {

class Signals {
 public:
  struct Signal {
    int number;
    bool reached_group;
  };

  // Before any thread is started.
  Signals();
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals();

  int fd() const { return fd_.get(); }
  std::optional<Signal> next();

  // Between fork and exec: gives the target the signal state that the recorder was started with.
  void restore_in_child() const;

 private:
  bool witness_had(int number) const;

  sigset_t original_mask_{};
  struct sigaction original_child_action_{};
  Fd fd_;
  Fd to_witness_;
  pid_t witness_ = -1;
};

}  // namespace timeloom::record
