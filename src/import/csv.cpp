#include "import/csv.h"

#include <algorithm>
#include <cctype>

#include "base/decimal.h"
#include "base/text.h"
#include "import/window.h"

namespace timeloom::import {
namespace {

constexpr size_t most_title_lines = 50;
constexpr size_t most_columns = 100'000;

}  // namespace

void CsvRows::split(std::string_view line, bool may_go_on) {
  cells_.clear();
  ends_.clear();
  for (bool has_more = true; has_more && ends_.size() < most_columns;) {
    while (line.starts_with(' ')) line.remove_prefix(1);
    // A spreadsheet keeps long numbers as text with ="...".
    if (line.starts_with("=\"")) line.remove_prefix(1);
    for (bool is_quoted = line.starts_with('"'); is_quoted;) {
      size_t quote = line.find('"', 1);
      cells_ += line.substr(1, quote - 1);
      while (quote == std::string_view::npos) {
        const std::optional<std::string_view> next =
            may_go_on && cells_.size() < max_record_size ? next_line_() : std::nullopt;
        line = next.value_or("\"");
        line_ += next ? 1 : 0;
        quote = line.find('"');
        cells_.append(next ? "\n" : "").append(line.substr(0, quote));
      }
      line.remove_prefix(quote + 1);
      is_quoted = line.starts_with('"');
      if (is_quoted) cells_ += '"';
    }
    const size_t end = line.find(separator_);
    cells_ += line.substr(0, end);
    ends_.push_back(cells_.size());
    has_more = end != std::string_view::npos;
    line.remove_prefix(has_more ? end + 1 : 0);
  }
}

bool CsvRows::find_header(const std::function<bool(const CsvRows&)>& is_header) {
  for (size_t titles = 0; titles < most_title_lines;) {
    const std::optional<std::string_view> line = next_line_();
    if (!line) break;
    ++line_;
    titles += line->find_first_not_of(" ,;\t|") != std::string_view::npos ? 1 : 0;
    for (const char separator : csv_separators) {
      separator_ = separator;
      split(*line, false);
      header_.clear();
      keys_.clear();
      for (size_t i = 0; i < size(); ++i) {
        std::string& key = keys_.emplace_back(lower_case(header_.emplace_back((*this)[i])));
        std::erase_if(key, [](char c) { return std::isalnum(static_cast<unsigned char>(c)) == 0; });
      }
      header_cells_ = cells_;
      if (is_header(*this)) return true;
    }
  }
  return false;
}

bool CsvRows::next() {
  while (const std::optional<std::string_view> line = next_line_()) {
    ++line_;
    split(*line, true);
    if (!trim(cells_).empty() && !cells_.ends_with(header_cells_)) return true;
  }
  return false;
}

std::string_view CsvRows::operator[](std::optional<size_t> column) const {
  if (!column || *column >= ends_.size()) return {};
  const size_t start = *column == 0 ? 0 : ends_[*column - 1];
  return trim(std::string_view(cells_).substr(start, ends_[*column] - start));
}

std::optional<size_t> CsvRows::column(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) {
    const auto found = std::ranges::find(keys_, name);
    if (found != keys_.end()) return found - keys_.begin();
  }
  return std::nullopt;
}

// The last mark is the decimal one, unless it is one of several alike, or can only be that of a group.
std::string CsvRows::plain_number(std::string_view cell, bool is_whole) const {
  std::string number(cell);
  std::erase_if(number, [](char c) { return c == ' ' || c == '\'' || static_cast<uint8_t>(c) >= 0x80; });
  const size_t last = number.find_last_of(".,");
  if (last == std::string::npos) return number;
  const bool may_be_group =
      last + 4 == number.size() && last <= 4 && is_whole_number(number.substr(last + 1));
  const bool is_decimal = std::ranges::count(number, number[last]) == 1 &&
                          !(may_be_group && (is_whole || (number[last] == ',' && separator_ == ',')));
  if (is_decimal) number[last] = '\n';
  std::erase_if(number, [](char c) { return c == '.' || c == ','; });
  std::ranges::replace(number, '\n', '.');
  return number;
}

std::optional<int64_t> CsvRows::integer(std::optional<size_t> column) const {
  const std::string_view cell = (*this)[column];
  if (cell.empty()) return std::nullopt;
  return is_whole_number(cell) ? parse_decimal(cell) : parse_decimal(plain_number(cell, true));
}

std::optional<double> CsvRows::real(std::optional<size_t> column) const {
  return parse_real(plain_number((*this)[column], false));
}

}  // namespace timeloom::import
