// Where each thread is at the end of a recording, or was when its process was killed.
#pragma once

#include "trace/run.h"

namespace timeloom::report {

struct Whereabouts {
  // Ages count back from the last moment that is known of the process.
  struct Open {
    // A request is a call of MPI that has returned, and that the open wait is probably for.
    enum Kind : uint8_t { range, request, call } kind;
    std::string name;
    // What it was made on, as JSON, or "".
    std::string fields;
    trace::Nanos age;
  };
  struct Thread {
    trace::TrackId track;
    // Outermost first.
    std::vector<Open> open;
    // Innermost first. It has no frames of the kernel, nor those inside the innermost open call.
    std::vector<trace::StackId> frames;
    // "waiting", "running", "in an earlier call" or "before this call". "" if there is no stack.
    const char* seen_as = "";
    trace::Nanos stack_age = 0;
  };
  // The last that a queue finished.
  struct Work {
    trace::TrackId queue;
    std::string name;
    trace::Nanos duration;
    trace::Nanos age;
  };

  std::vector<Thread> threads;
  std::vector<Work> work;
  // The ranks that have exited, which the others may be waiting for. With no ranks, the first process.
  std::vector<trace::TrackId> exited;
};

Whereabouts find_whereabouts(trace::Run& run);

}  // namespace timeloom::report
