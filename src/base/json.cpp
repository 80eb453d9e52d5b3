#include "base/json.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "base/text.h"
#include "base/utf8.h"

namespace timeloom {
namespace {

constexpr std::string_view escape_letters = "\"\\/bfnrt";
constexpr std::string_view escaped_bytes = "\"\\/\b\f\n\r\t";

// Of "\uXXXX" at the start.
std::optional<uint32_t> code_unit(std::string_view text) {
  uint32_t unit = 0;
  if (text.size() < 6 || !text.starts_with("\\u")) return std::nullopt;
  const char* end = &text[5] + 1;
  return std::from_chars(&text[2], end, unit, 16).ptr == end ? std::optional(unit) : std::nullopt;
}

// Nothing if some backslash escapes nothing, since then none was meant to.
std::optional<std::string> unescaped(std::string_view raw) {
  std::string out;
  for (size_t at = 0; (at = raw.find('\\')) != std::string_view::npos;) {
    out += raw.substr(0, at);
    raw.remove_prefix(at);
    if (std::optional<uint32_t> code = code_unit(raw)) {
      raw.remove_prefix(6);
      const uint32_t low = code_unit(raw).value_or(0);
      if (*code >> 10 == 0x36 && low >> 10 == 0x37) {
        code = 0x10000 + ((*code & 0x3ff) << 10 | (low & 0x3ff));
        raw.remove_prefix(6);
      }
      append_utf8(out, *code);
      continue;
    }
    const size_t letter = raw.size() < 2 ? std::string_view::npos : escape_letters.find(raw[1]);
    if (letter == std::string_view::npos) return std::nullopt;
    out += escaped_bytes[letter];
    raw.remove_prefix(2);
  }
  return out.append(raw);
}

bool is_json_number(std::string_view word) {
  const auto digits = [&word] {
    const size_t count = std::min(word.find_first_not_of("0123456789"), word.size());
    word.remove_prefix(count);
    return count;
  };
  const auto take = [&word](std::string_view any) {
    const bool is_there = !word.empty() && any.find(word[0]) != std::string_view::npos;
    word.remove_prefix(is_there ? 1 : 0);
    return is_there;
  };
  take("-");
  if (!take("0") && digits() == 0) return false;
  if (take(".") && digits() == 0) return false;
  if (!take("eE")) return word.empty();
  take("+-");
  return digits() > 0 && word.empty();
}

void append_word(std::string& out, std::string_view word) {
  static constexpr std::array nothing = {"", "null", "none", "nan", "inf", "infinity"};
  if (is_json_number(word) || word == "true" || word == "false") {
    out += word;
  } else if (std::ranges::count(nothing, lower_case(word.substr(word.starts_with('-') ? 1 : 0))) > 0) {
    out += "null";
  } else {
    append_json_string(out, word);
  }
}

void append_next(std::string& out, JsonCursor& in, int depth) {
  const char first = in.peek();
  if (first != '{' && first != '[') return append_json(out, in.value());
  if (depth == max_json_depth) in.fail(JsonFailure::too_deep);
  out += first;
  const size_t empty = out.size();
  const auto append_item = [&](const std::string_view* key) {
    if (out.size() > empty) out += ',';
    if (key != nullptr) {
      append_json_string(out, *key);
      out += ':';
    }
    append_next(out, in, depth + 1);
  };
  first == '{' ? in.members([&](std::string_view key) { append_item(&key); })
               : in.items([&] { append_item(nullptr); });
  out += first == '{' ? '}' : ']';
}

}  // namespace

void JsonCursor::fail(JsonFailure::Kind kind, const char* expected) const {
  throw JsonFailure{kind, at_, expected};
}

char JsonCursor::byte_after(const char* quote) {
  at_ = quote + 1;
  return peek();
}

// A quote ends the string only if what follows it can follow a string.
std::string_view JsonCursor::unusual_string(bool is_key) {
  const auto follows_value = [](char c) { return c == ',' || c == '}' || c == ']'; };
  const char* const start = at_ + 1;
  // The end, if the text was one like C:\data\ with no escapes.
  const char* after_backslash = nullptr;
  bool has_backslash = false;
  const char* stop = start;
  for (;; ++stop) {
    stop = next_quote_or_backslash(stop);
    if (end_ - stop < 2) fail(JsonFailure::ended);
    if (*stop == '\\') {
      has_backslash = true;
      ++stop;
      if (*stop == '"' && after_backslash == nullptr && follows_value(byte_after(stop))) {
        after_backslash = stop;
      }
      continue;
    }
    const char next = byte_after(stop);
    // What is passed twice must be short, or the time would grow with the square of the size.
    if (next == ':' && !is_key && after_backslash != nullptr && stop - after_backslash < 256) {
      stop = after_backslash;
    }
    if (next == ':' || follows_value(next)) break;
  }
  at_ = stop + 1;
  const std::string_view raw(start, stop);
  std::optional<std::string> text = has_backslash ? unescaped(raw) : std::nullopt;
  return text ? repaired_.emplace_front(std::move(*text)) : raw;
}

std::string_view JsonCursor::nested() {
  const char* const start = at_;
  // Tells a key from a value, as far as the end of a string depends on it.
  bool follows_colon = false;
  for (int depth = 0; at_ != end_;) {
    const char c = *at_;
    if (c == '"') {
      const char* stop = next_quote_or_backslash(at_ + 1);
      const bool is_plain =
          end_ - stop >= 2 && *stop == '"' && (stop[1] == ',' || stop[1] == ']' || stop[1] == ':');
      is_plain ? void(at_ = stop + 1) : void(unusual_string(!follows_colon));
      continue;
    }
    ++at_;
    if (c > ' ') follows_colon = c == ':';
    // Square and curly brackets differ in one bit.
    if ((c | 0x20) == '{' && ++depth > max_json_depth) fail(JsonFailure::too_deep);
    if ((c | 0x20) == '}' && --depth == 0) return {start, at_};
  }
  fail(JsonFailure::ended);
}

void append_json_string(std::string& out, std::string_view raw) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (std::ranges::all_of(raw, is_plain)) {
    out.append(1, '"').append(raw).append(1, '"');
  } else {
    out += json_string(raw);
  }
}

void append_json(std::string& out, const JsonValue& value) {
  if (value.kind == JsonValue::word) return append_word(out, value.bytes);
  if (value.kind == JsonValue::text) return append_json_string(out, value.bytes);
  const size_t before = out.size();
  try {
    JsonCursor::Repaired repaired;
    JsonCursor in(value.bytes, repaired);
    append_next(out, in, 0);
  } catch (const JsonFailure&) {
    out.resize(before);
    append_json_string(out, value.bytes);
  }
}

}  // namespace timeloom
