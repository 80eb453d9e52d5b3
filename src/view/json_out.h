#pragma once

#include <cmath>
#include <utility>

#include "base/format.h"
#include "base/json.h"

namespace timeloom::view {

// Writes JSON from front to back, and sees to the commas.
class JsonOut {
 public:
  JsonOut& open(char bracket) { return raw({&bracket, 1}); }
  JsonOut& open(std::string_view name, char bracket) { return key(name).open(bracket); }
  JsonOut& close(char bracket) {
    out_ += bracket;
    return *this;
  }
  JsonOut& key(std::string_view name) { return add(name).close(':'); }

  // Text, a boolean or a number.
  template <class Value>
  JsonOut& add(const Value& value) {
    if constexpr (std::is_same_v<Value, bool>) {
      return raw(value ? "true" : "false");
    } else if constexpr (std::is_arithmetic_v<Value>) {
      return raw(std::isfinite(value) ? text("{}", value) : "null");
    } else {
      append_json_string(raw("").out_, value);
      return *this;
    }
  }
  template <class Value>
  JsonOut& add(std::string_view name, const Value& value) {
    return key(name).add(value);
  }
  template <class... Values>
  JsonOut& list(const Values&... values) {
    open('[');
    (add(values), ...);
    return close(']');
  }
  // For what is JSON already.
  JsonOut& raw(std::string_view json) {
    if (!out_.empty() && out_.back() != '{' && out_.back() != '[' && out_.back() != ':') out_ += ',';
    out_ += json;
    return *this;
  }

  std::string take() { return std::exchange(out_, {}); }

 private:
  std::string out_;
};

// With an ellipsis if it is cut. A label needs only its start, and a name may have a megabyte.
inline std::string shortened(std::string_view name, size_t most) {
  if (name.size() <= most) return std::string(name);
  while (most > 0 && (static_cast<uint8_t>(name[most]) & 0xc0) == 0x80) --most;
  return std::string(name.substr(0, most)) + "…";
}

}  // namespace timeloom::view
