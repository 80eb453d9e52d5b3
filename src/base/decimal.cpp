#include "base/decimal.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/text.h"

namespace timeloom {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits(text.begin(), std::ranges::find_if_not(text, is_digit));
  text.remove_prefix(digits.size());
  return digits;
}

std::optional<int64_t> parse_any(std::string_view text, int64_t shift) {
  text = trim(text);
  const bool is_negative = text.starts_with('-');
  if (is_negative || text.starts_with('+')) text.remove_prefix(1);
  const std::string_view whole = take_digits(text);
  std::string_view fraction;
  if (text.starts_with('.')) fraction = take_digits(text = text.substr(1));
  if (whole.empty() && fraction.empty()) return std::nullopt;
  if (!text.empty()) {
    const std::optional<int64_t> exponent =
        parse_integer(text.substr(text.substr(1).starts_with('+') ? 2 : 1));
    if ((text[0] != 'e' && text[0] != 'E') || !exponent) return std::nullopt;
    shift += std::clamp<int64_t>(*exponent, -400, 400);
  }
  const auto digit = [&](size_t place) {
    if (place < whole.size()) return whole[place] - '0';
    return place - whole.size() < fraction.size() ? fraction[place - whole.size()] - '0' : 0;
  };
  const int64_t kept = static_cast<int64_t>(whole.size()) + shift;
  if (kept < 0) return 0;
  int64_t value = 0;
  for (size_t place = 0; place < static_cast<size_t>(kept); ++place) {
    if (value > (INT64_MAX - 10) / 10) return std::nullopt;
    value = value * 10 + digit(place);
  }
  value += digit(static_cast<size_t>(kept)) >= 5 ? 1 : 0;
  return is_negative ? -value : value;
}

}  // namespace

std::optional<int64_t> parse_decimal(std::string_view text, int shift) {
  const char* at = text.data();
  const char* const end = at + text.size();
  uint64_t value = 0;
  for (; at != end && is_digit(*at); ++at) value = value * 10 + static_cast<uint64_t>(*at - '0');
  const ptrdiff_t whole_digits = at - text.data();
  if (whole_digits == 0 || whole_digits + shift > 19) return parse_any(text, shift);
  int left = shift;
  if (at != end && *at == '.') {
    for (++at; at != end && left > 0 && is_digit(*at); --left) {
      value = value * 10 + static_cast<uint64_t>(*at++ - '0');
    }
  }
  for (; left > 0; --left) value *= 10;
  if (at != end || value > INT64_MAX) return parse_any(text, shift);
  return static_cast<int64_t>(value);
}

void append_integer(std::string& out, int64_t value) {
  std::array<char, 20> digits{};
  const char* end = std::to_chars(digits.begin(), digits.end(), value).ptr;
  out.append(digits.data(), static_cast<size_t>(end - digits.data()));
}

void append_thousandths(std::string& out, int64_t value) {
  if (value < 0) out += '-';
  append_integer(out, std::abs(value / 1000));
  const int64_t rest = std::abs(value % 1000);
  out += '.';
  for (const int64_t digit : {rest / 100, rest / 10 % 10, rest % 10}) out += static_cast<char>('0' + digit);
}

}  // namespace timeloom
