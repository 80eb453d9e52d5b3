// Prints tables. In every format a name stays text: it cannot act on a terminal, a page or a spreadsheet.
#pragma once

#include "report/table.h"

namespace timeloom::report {

struct Format {
  enum Layout : uint8_t { column, table, csv, tsv, json, hdoc, htable, markdown };

  Layout layout = column;
  bool has_header = true;
  bool groups_digits = true;
  bool cuts_names = true;
  bool guards_formulas = true;

  const char* extension() const;
  // Whether a program, and not a person, is likely to read it.
  bool is_data() const { return layout == csv || layout == tsv || layout == json; }
};

// "csv:raw". Throws Error.
Format parse_format(std::string_view given);

using Output = std::function<void(std::string_view)>;

// What stands before a table among others.
void print_title(const Format& format, std::string_view title, const Output& out);
void print_table(const Format& format, const Table& table, TimeUnit unit, const Output& out);

// What stands before and after all the tables of one output.
std::string_view document_start(const Format& format);
std::string_view document_end(const Format& format);

}  // namespace timeloom::report
