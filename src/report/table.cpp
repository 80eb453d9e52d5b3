#include "report/table.h"

#include <array>
#include <cmath>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"

namespace timeloom::report {
namespace {

// Moves the decimal point, so that no unit loses a digit.
std::string scaled_down(std::string number, int digits) {
  if (digits == 0) return number;
  const size_t sign = number.starts_with('-') ? 1 : 0;
  size_t point = std::min(number.find('.'), number.size());
  number.erase(point, 1);
  const auto shift = static_cast<size_t>(digits);
  const size_t padding = point - sign <= shift ? shift + 1 - (point - sign) : 0;
  number.insert(sign, padding, '0');
  point += padding;
  return number.insert(point - shift, ".");
}

}  // namespace

TimeUnit parse_time_unit(std::string_view name) {
  constexpr std::array<std::array<const char*, 3>, 4> spellings = {{{"ns", "nsec", "nanoseconds"},
                                                                    {"us", "usec", "microseconds"},
                                                                    {"ms", "msec", "milliseconds"},
                                                                    {"s", "sec", "seconds"}}};
  for (size_t i = 0; i < spellings.size(); ++i) {
    for (const char* spelling : spellings[i]) {
      if (lower_case(name) == spelling) return {spellings[i][0], static_cast<int>(3 * i)};
    }
  }
  throw wrong_call(text("--timeunit cannot be \"{}\". Use ns, us, ms or s.", name));
}

std::string header_of(const Column& column, TimeUnit unit) {
  const std::string shown =
      column.kind == Kind::time || column.kind == Kind::mean_time ? unit.name : column.unit;
  return shown.empty() ? column.name : text("{} ({})", column.name, shown);
}

std::string fixed_point(double value, int decimals) {
  // A double is an exact half in the last decimal only if it is an odd multiple of 2^-(decimals + 1).
  const bool is_half = std::fmod(std::ldexp(std::abs(value), decimals + 1), 2) == 1;
  return text("{:.{}f}", is_half ? std::nextafter(value, HUGE_VAL) : value, decimals);
}

std::optional<std::string> number_text(const Column& column, const Cell& cell, TimeUnit unit) {
  const auto* integer = std::get_if<int64_t>(&cell.value());
  const auto* real = std::get_if<double>(&cell.value());
  if (integer == nullptr && (real == nullptr || !std::isfinite(*real))) return std::nullopt;
  if (column.kind == Kind::number || column.kind == Kind::text) {
    return integer != nullptr ? std::to_string(*integer) : text("{}", *real);
  }
  const bool is_whole = column.kind == Kind::id || column.kind == Kind::count || column.kind == Kind::time;
  std::string digits = is_whole && integer != nullptr
                           ? std::to_string(*integer)
                           : fixed_point(real != nullptr ? *real : static_cast<double>(*integer),
                                         column.kind == Kind::thousandths ? 3 : 1);
  const bool is_time = column.kind == Kind::time || column.kind == Kind::mean_time;
  return is_time ? scaled_down(std::move(digits), unit.digits) : digits;
}

std::string hexadecimal(uint64_t value) { return text("0x{:X}", value); }

}  // namespace timeloom::report
