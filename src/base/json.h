// Reads JSON as profilers really write it, in one pass and with no tree.
//
// Beyond the standard it takes NaN and other bare words, a missing value, a comma too many, and in strings
// any bytes, quotes that end nothing, and backslashes that escape nothing. Numbers stay text, so no digit is
// lost. A value that nobody asks about is only checked for its brackets.
#pragma once

#include <bit>
#include <cstdint>
#include <forward_list>
#include <string>
#include <string_view>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace timeloom {

inline constexpr int max_json_depth = 256;

// Why a cursor cannot go on.
struct JsonFailure {
  enum Kind : uint8_t { ended, malformed, too_deep };
  Kind kind;
  const char* at;
  const char* expected = "";
};

struct JsonValue {
  enum Kind : uint8_t { word, text, nested };
  // Text has its escapes undone. An object or an array is as it was written.
  std::string_view bytes;
  Kind kind = word;
};

struct JsonMember {
  std::string_view key;
  JsonValue value;
};

// What it returns lasts as long as the bytes and `repaired` do. Every function may throw JsonFailure.
class JsonCursor {
 public:
  using Repaired = std::forward_list<std::string>;

  JsonCursor(std::string_view bytes, Repaired& repaired)
      : at_(bytes.data()), end_(bytes.data() + bytes.size()), repaired_(repaired) {}

  const char* position() const { return at_; }

  // The next byte that is not blank.
  char peek() {
    for (; at_ != end_; ++at_) {
      if (static_cast<uint8_t>(*at_) > ' ') return *at_;
    }
    fail(JsonFailure::ended);
  }
  bool take(char wanted) {
    if (peek() != wanted) return false;
    ++at_;
    return true;
  }
  // Passes commas. False, and past it, at the closing bracket.
  bool more(char closing) {
    while (take(',')) {
    }
    return !take(closing);
  }

  // With its colon.
  std::string_view key() {
    if (peek() != '"') fail(JsonFailure::malformed, "a name in quotes");
    const std::string_view name = string(true);
    if (!take(':')) fail(JsonFailure::malformed, "a colon");
    return name;
  }

  JsonValue value() {
    const char first = peek();
    if (first == '"') return {string(false), JsonValue::text};
    if (first == '{' || first == '[') return {nested(), JsonValue::nested};
    const char* start = at_;
    const char* at = at_;
    while (at != end_ && !ends_word(*at)) ++at;
    at_ = at;
    if (at == end_) fail(JsonFailure::ended);
    if (at == start && first == ':') fail(JsonFailure::malformed, "a value");
    return {{start, at}};
  }

  // `visit` takes a key, and reads its value. Anything but an object is passed over.
  template <class Visit>
  void members(const Visit& visit) {
    if (!take('{')) return void(value());
    while (more('}')) visit(key());
  }
  // `visit` reads one item. Anything but an array is passed over.
  template <class Visit>
  void items(const Visit& visit) {
    if (!take('[')) return void(value());
    while (more(']')) {
      if (peek() == '}') fail(JsonFailure::malformed, "a value or ]");
      visit();
    }
  }

  [[noreturn]] void fail(JsonFailure::Kind kind, const char* expected = "") const;

 private:
  static bool ends_word(char c) {
    return static_cast<uint8_t>(c) <= ' ' || c == ',' || c == '}' || c == ']' || c == ':';
  }

  const char* next_quote_or_backslash(const char* at) const {
#ifdef __SSE2__
    // NOLINTBEGIN(portability-simd-intrinsics): the loop below serves other processors
    for (; end_ - at >= 16; at += 16) {
      const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(at));
      const int found = _mm_movemask_epi8(_mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')),
                                                       _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\'))));
      if (found != 0) return at + std::countr_zero(static_cast<unsigned>(found));
    }
    // NOLINTEND(portability-simd-intrinsics)
#endif
    while (at != end_ && *at != '"' && *at != '\\') ++at;
    return at;
  }

  std::string_view string(bool is_key) {
    const char* start = at_ + 1;
    const char* stop = next_quote_or_backslash(start);
    if (end_ - stop < 2 || *stop != '"' || stop[1] != (is_key ? ':' : ',')) return unusual_string(is_key);
    at_ = stop + 1;
    return {start, stop};
  }
  std::string_view unusual_string(bool is_key);
  char byte_after(const char* quote);
  std::string_view nested();

  const char* at_;
  const char* end_;
  Repaired& repaired_;
};

// These write JSON that any reader takes. A word that is no number, true or false becomes null or text.
void append_json_string(std::string& out, std::string_view raw);
void append_json(std::string& out, const JsonValue& value);

}  // namespace timeloom
