// Decimal text to integers and back, with no double between: an epoch time in microseconds does not fit one.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace timeloom {

// "1.5" or "15e-1" times 10^shift, rounded to the nearest. Nothing if it is no number or beyond 63 bits.
std::optional<int64_t> parse_decimal(std::string_view text, int shift = 0);

// Whether it is at most 18 digits, with perhaps a minus sign.
inline bool is_whole_number(std::string_view text) {
  if (text.starts_with('-')) text.remove_prefix(1);
  for (const char c : text) {
    if (c < '0' || c > '9') return false;
  }
  return !text.empty() && text.size() <= 18;
}

void append_integer(std::string& out, int64_t value);
// 1500 as "1.500".
void append_thousandths(std::string& out, int64_t value);

}  // namespace timeloom
