// A copy of the columns that a query uses, with an index, for the inner table of a join.
//
// SQLite makes such an index by itself only for real tables. Without one, it would read the trace again for
// each row of the outer table.
#pragma once

#include "query/sql.h"
#include "query/table_reader.h"

namespace timeloom::query {

// How a query reads a table: which columns, and with which conditions.
struct Plan {
  struct Condition {
    size_t column;
    // SQLite's code for =, <, <=, > or >=.
    int operation;
    auto operator<=>(const Condition&) const = default;
  };

  uint64_t used_columns = 0;
  std::vector<Condition> conditions;
  auto operator<=>(const Plan&) const = default;
};

class JoinIndex {
 public:
  JoinIndex(trace::Run& run, const EventTable& table, const Plan& plan);

  // Its parameters are the values of the conditions, with text as the id of its string. It gives each column
  // of the table in the same way, and then the row's id.
  Statement search() const { return prepare(database_.get(), search_); }

 private:
  Database database_ = temporary_database();
  std::string search_;
};

}  // namespace timeloom::query
