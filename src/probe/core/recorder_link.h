// Sends messages and shared files to the recorder. No descriptor stays open. All of it sets errno.
#pragma once

#include <span>

#include "probe/core/hook.h"
#include "wire/session.h"

namespace timeloom::probe {

// A sealed memory file, or -1.
int create_shared_file(size_t size);

// Tries once. Failure does not mean that the recorder is gone: from another network namespace its socket
// cannot be reached, but rings still work.
bool send_now(wire::Message message, const char* path = nullptr);

// Waits for a busy recorder, as a full ring does.
bool send_patiently(wire::Message message, int file = -1);

// Waits in the same way for the answer. Returns the file that came with it, or -1.
TIMELOOM_SHARED int ask_recorder(wire::Message message, int file, std::span<std::byte> answer,
                                 const char* path = nullptr);

template <class Answer>
int ask_recorder_for(wire::Message message, int file, Answer& answer) {
  answer = {};
  return ask_recorder(message, file, std::as_writable_bytes(std::span(&answer, 1)));
}

// Whether it has shown no sign of life for a second, and its socket is closed.
TIMELOOM_SHARED bool recorder_seems_dead();

// Sleeps while the recorder shows signs of life. After a second with none it gives up, and so do all later
// waits in this process, until the recorder moves again.
class Patience {
 public:
  bool wait(uint64_t other_progress = 0);

 private:
  uint64_t progress_ = 0;
  long waited_ns_ = 0;
};

}  // namespace timeloom::probe
