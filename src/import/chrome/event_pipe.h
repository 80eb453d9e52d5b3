// Lets a second thread interpret one window's events while the first parses the next. The two take about as
// long.
#pragma once

#include <future>

#include "import/chrome/events.h"

namespace timeloom::import::chrome {

// Between hand_over() and finish(), the first thread may use the builder only for report().
class EventPipe {
 public:
  EventPipe(Events& events, Builder& builder) : events_(events), builder_(builder) {}

  // Where the next event is parsed to. It counts once it is kept, with the strings that were repaired for it.
  RawEvent& next() {
    if (filling_.count == filling_.events.size()) filling_.events.emplace_back();
    return filling_.events[filling_.count];
  }
  void keep(JsonCursor::Repaired& repaired) {
    ++filling_.count;
    filling_.repaired.splice_after(filling_.repaired.before_begin(), repaired);
  }

  // Takes the bytes that the kept events point into, and gives a buffer that is free.
  void hand_over(std::vector<char>& buffer) {
    wait();
    std::swap(filling_, working_);
    working_.bytes.swap(buffer);
    buffer.swap(filling_.bytes);
    work_ = std::async(std::launch::async | std::launch::deferred, [this] { interpret(working_); });
  }

  void finish() {
    wait();
    interpret(filling_);
  }

 private:
  struct Parcel {
    std::vector<char> bytes;
    std::vector<RawEvent> events;
    size_t count = 0;
    JsonCursor::Repaired repaired;
  };

  void wait() {
    if (work_.valid()) work_.get();
  }

  void interpret(Parcel& parcel) {
    for (const RawEvent& event : std::span(parcel.events).first(std::exchange(parcel.count, 0))) {
      builder_.between_events();
      events_.add(event);
    }
    parcel.repaired.clear();
  }

  Events& events_;
  Builder& builder_;
  Parcel filling_;
  Parcel working_;
  // Last, so that it is waited for before the rest goes.
  std::future<void> work_;
};

}  // namespace timeloom::import::chrome
