// Rows of CSV, as programs write it and as spreadsheets save it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace timeloom::import {

inline constexpr std::string_view csv_separators = ",;\t|";

class CsvRows {
 public:
  using NextLine = std::function<std::optional<std::string_view>()>;

  explicit CsvRows(NextLine next_line) : next_line_(std::move(next_line)) {}

  // Passes over titles to the first row that `is_header` takes, with whichever separator that needs.
  bool find_header(const std::function<bool(const CsvRows&)>& is_header);
  // Passes over rows that are empty, and over the header where it comes again. False at the end.
  bool next();

  // Of the row at hand, from 1.
  uint64_t line() const { return line_; }
  size_t size() const { return ends_.size(); }
  // Without blanks around it, and empty beyond the row's end.
  std::string_view operator[](std::optional<size_t> column) const;

  const std::vector<std::string>& header() const { return header_; }
  // The first column with one of these names, which are in lower case and have only letters and digits.
  std::optional<size_t> column(std::initializer_list<std::string_view> names) const;

  // They take digits in groups, and a decimal comma where the comma separates nothing.
  std::optional<int64_t> integer(std::optional<size_t> column) const;
  std::optional<double> real(std::optional<size_t> column) const;

 private:
  void split(std::string_view line, bool may_go_on);
  std::string plain_number(std::string_view cell, bool is_whole) const;

  NextLine next_line_;
  char separator_ = ',';
  uint64_t line_ = 0;
  std::string cells_;
  std::vector<size_t> ends_;
  std::vector<std::string> header_;
  std::vector<std::string> keys_;
  std::string header_cells_;
};

}  // namespace timeloom::import
