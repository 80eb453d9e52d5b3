#include "import/json_stream.h"

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"

namespace timeloom::import {

void JsonStream::fail(JsonFailure::Kind kind, const char* expected) const {
  const char* const at = window_.bytes().data();
  throw JsonFailure{kind, at, expected};
}

std::string JsonStream::place_of(const JsonFailure& failure) const {
  const auto into = static_cast<uint64_t>(failure.at - window_.bytes().data());
  return "byte " + group_digits(std::to_string(window_.offset() + into));
}

void JsonStream::run(const std::function<void()>& walk) {
  try {
    walk();
  } catch (const JsonFailure& failure) {
    const std::string& name = builder_.name();
    if (failure.kind == JsonFailure::too_deep) {
      throw Error(
          text("{} nests more than {} levels deep at {}, which is over the limit. Check that it is a trace.",
               name, max_json_depth, place_of(failure)));
    }
    const std::string end = group_digits(std::to_string(window_.offset() + window_.bytes().size()));
    builder_.report(
        failure.kind == JsonFailure::ended
            ? trace::Diagnostic{"file_cut",
                                text("{} is cut off after {} bytes: its writer was killed, or the copy is "
                                     "not complete. Its whole events are read.",
                                     name, end),
                                trace::all_sources}
            : trace::Diagnostic{"file_malformed",
                                text("{} is not JSON at {}, where {} should be. All before that is read. "
                                     "Mend it there to read the rest.",
                                     name, place_of(failure), failure.expected),
                                trace::all_sources});
  }
}

char JsonStream::peek() {
  do {
    for (const char c : window_.bytes()) {
      if (static_cast<uint8_t>(c) > ' ') return c;
      window_.advance(1);
    }
  } while (window_.extend());
  return 0;
}

bool JsonStream::take(char wanted) {
  if (peek() != wanted) return false;
  window_.advance(1);
  return true;
}

void JsonStream::members(const std::function<void(const std::string&)>& visit) {
  if (!take('{')) return void(skip());
  for (std::string key; !take('}');) {
    if (take(',')) continue;
    record([&key](JsonCursor& cursor) { key = cursor.key(); });
    visit(key);
  }
}

void JsonStream::items(const std::function<void()>& visit) {
  if (!take('[')) return void(skip());
  while (!take(']')) {
    if (peek() == '}') fail(JsonFailure::malformed, "a value or ]");
    if (!take(',')) visit();
  }
}

uint64_t JsonStream::skip(int depth) {
  // Below these levels a value is one record, and so has a limit on its size.
  constexpr int streamed_levels = 3;
  uint64_t count = 0;
  if (peek() == '{' && depth < streamed_levels) {
    members([&](const std::string&) { skip(depth + 1); });
  } else if (peek() == '[' && depth < streamed_levels) {
    items([&] {
      ++count;
      skip(streamed_levels);
    });
  } else {
    record([](JsonCursor& cursor) { cursor.value(); });
  }
  return count;
}

void JsonStream::find_next_object(const JsonFailure& failure) {
  if (first_flaw_.empty()) first_flaw_ = text("{}, where {} should be", place_of(failure), failure.expected);
  builder_.report({"events_malformed",
                   text("Events of {} that are not JSON and are left out: {{count}}. The first is at {}.",
                        builder_.name(), first_flaw_),
                   trace::all_sources});
  window_.advance(static_cast<size_t>(failure.at - window_.bytes().data()));
  for (bool follows_comma = false; peek() != 0 && (!follows_comma || peek() != '{');) {
    follows_comma = peek() == ',';
    window_.advance(1);
  }
}

}  // namespace timeloom::import
