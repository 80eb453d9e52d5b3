// What a report makes and a format prints.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace timeloom::report {

enum class Kind {
  text,         // a name, which the column format may cut
  prose,        // text that is never cut
  id,           // an integer whose digits are not grouped
  count,        // an integer
  time,         // whole nanoseconds
  mean_time,    // nanoseconds with one decimal
  tenths,       // a real with one decimal
  thousandths,  // a real with three
  number        // an integer, or a real with all its digits
};

struct Column {
  std::string name;
  Kind kind = Kind::text;
  // Times get the unit of --timeunit.
  std::string unit;
};

// Text need last only until the row has been handed on.
class Cell {
 public:
  using Value = std::variant<std::monostate, int64_t, double, std::string_view>;

  Cell() = default;
  // NOLINTBEGIN(*-explicit-*): rows are written as lists of plain values.
  template <std::integral Integer>
  Cell(Integer value) : value_(static_cast<int64_t>(value)) {}
  Cell(double value) : value_(value) {}
  Cell(std::string_view value) : value_(value) {}
  Cell(const std::string& value) : value_(std::string_view(value)) {}
  Cell(const char* value) : value_(std::string_view(value)) {}
  template <class T>
  Cell(const std::optional<T>& value) : Cell(value ? Cell(*value) : Cell()) {}
  // NOLINTEND(*-explicit-*)

  const Value& value() const { return value_; }

 private:
  Value value_;
};

inline Cell cell_if(bool is_known, Cell value) { return is_known ? value : Cell(); }

using Row = std::vector<Cell>;
using RowSink = std::function<void(const Row&)>;

struct Table {
  std::vector<Column> columns;
  // Streams the rows in order. A format may call it twice, the first time to measure.
  std::function<void(const RowSink&)> rows;
};

struct TimeUnit {
  const char* name = "ns";
  int digits = 0;  // a unit is 10^digits nanoseconds
};

// Throws Error.
TimeUnit parse_time_unit(std::string_view name);

std::string header_of(const Column& column, TimeUnit unit);

// A number as plain digits, or nothing for an empty cell or text.
std::optional<std::string> number_text(const Column& column, const Cell& cell, TimeUnit unit);

// Rounds the double's exact value, and an exact half up.
std::string fixed_point(double value, int decimals);

inline double megabytes(double bytes) { return bytes / 1e6; }
std::string hexadecimal(uint64_t value);

}  // namespace timeloom::report
