// The rows of a result, kept so that they can be measured before they are shown, in bounded memory.
#pragma once

#include "base/file.h"
#include "query/event_tables.h"
#include "report/table.h"

namespace timeloom::query {

class Spool {
 public:
  // A name that repeats gets ":2" and so on, since JSON and data frames go by names.
  explicit Spool(std::vector<std::string> names);

  void add(const report::Row& row);

  const std::vector<std::string>& names() const { return names_; }
  // The first of integer, real and text that can hold all of a column's values.
  ValueKind kind(size_t column) const { return std::max(kinds_[column], ValueKind::integer); }

  size_t page_count() const { return page_ends_.size() + 1; }
  // Throws Error.
  void read_page(size_t page, const report::RowSink& sink) const;

 private:
  std::vector<std::string> names_;
  std::vector<ValueKind> kinds_;
  Fd file_;
  std::vector<uint64_t> page_ends_;
  std::string last_page_;
};

// For printing.
report::Table table_of(const std::shared_ptr<const Spool>& spool);

}  // namespace timeloom::query
