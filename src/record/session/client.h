// The commands' end: finds sessions, and asks things of them.
#pragma once

#include "record/session/protocol.h"

namespace timeloom::record {

struct FoundSession {
  std::string name;
  // What it says of itself. Empty if it does not answer.
  Fields facts;
};

// This user's on this host. It removes the sockets of those that have gone, and says so.
std::vector<FoundSession> list_sessions();

// `given` is a name, which takes in all its ranks, or the pid of a recorder or its program. If it is empty
// there must be one session, or the ranks of one job, and only with `takes_plain` does a `profile` with no
// name count. Throws Error if there is none.
std::vector<std::string> choose_sessions(const std::string& given, bool takes_plain);

// Sends a request to several sessions at once.
class Call {
 public:
  struct Answer {
    std::string session;
    Fields fields;
    // With the name of the session, or "".
    std::string error;
  };

  Call(const std::vector<std::string>& sessions, const Fields& request);

  // The next from each that has had no error. They take as long as they need, once they have taken the
  // request.
  std::vector<Answer> answers();
  // False if some have not exited after this long.
  bool await_exit(trace::Nanos patience);

 private:
  struct Line {
    std::string session;
    Fd connection;
    std::string error;
    bool is_taken = false;
  };

  std::vector<Line> lines_;
  trace::Nanos deadline_;
};

// For the `launch` of that name, when it comes. Throws Error.
void leave_pending_start(const std::string& name, const RecordingOptions& options);
// False if there was none.
bool remove_pending_start(const std::string& name);

}  // namespace timeloom::record
