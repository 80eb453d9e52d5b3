// Walks the outer levels of a JSON file of any size, and hands each inner record to a cursor.
#pragma once

#include <functional>

#include "base/json.h"
#include "import/window.h"

namespace timeloom::import {

class JsonStream {
 public:
  JsonStream(const Input& input, Builder& builder)
      : window_(input, Source::As::text, builder), builder_(builder) {}

  // Calls `walk`, which uses the functions below. Where the file is cut, or cannot be followed any further,
  // that ends with a warning. Throws Error over a limit.
  void run(const std::function<void()>& walk);

  // `read` takes a JsonCursor. It is called again if the window ends inside the record, so it must keep its
  // effects for later. What it has read lasts until the next call.
  template <class Read>
  void record(const Read& read) {
    constexpr size_t usual_size = 4096;
    if (window_.bytes().size() < usual_size) window_.extend();
    while (true) {
      if (!repaired_.empty()) repaired_.clear();
      JsonCursor cursor(window_.bytes(), repaired_);
      try {
        read(cursor);
        return window_.advance(static_cast<size_t>(cursor.position() - window_.bytes().data()));
      } catch (const JsonFailure& failure) {
        if (failure.kind != JsonFailure::ended || !window_.extend()) throw;
      }
    }
  }

  // The next byte that is not blank, or 0 at the end.
  char peek();
  bool take(char wanted);
  // As those of JsonCursor.
  void members(const std::function<void(const std::string&)>& visit);
  void items(const std::function<void()>& visit);
  // Returns how many items it had, if it was an array.
  uint64_t skip(int depth = 0);

  // The objects of an array whose bracket has been taken, each through `read` and then `use`. One that is
  // malformed is counted, and the next is looked for. False if the file ends in place of the array.
  template <class Read, class Use>
  bool objects(const Read& read, const Use& use) {
    for (char next = 0; (next = peek()) != ']';) {
      if (next == 0) return false;
      if (take(',')) continue;
      try {
        record([&](JsonCursor& cursor) {
          if (next != '{') cursor.fail(JsonFailure::malformed, "an object");
          read(cursor);
        });
      } catch (const JsonFailure& failure) {
        if (failure.kind != JsonFailure::malformed) throw;
        find_next_object(failure);
        continue;
      }
      use();
    }
    return take(']');
  }

  Window& window() { return window_; }
  // The strings that the last record points to, besides the window.
  JsonCursor::Repaired& repaired() { return repaired_; }

  [[noreturn]] void fail(JsonFailure::Kind kind, const char* expected = "") const;

 private:
  std::string place_of(const JsonFailure& failure) const;
  void find_next_object(const JsonFailure& failure);

  Window window_;
  Builder& builder_;
  JsonCursor::Repaired repaired_;
  std::string first_flaw_;
};

}  // namespace timeloom::import
