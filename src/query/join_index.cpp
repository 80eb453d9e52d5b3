#include "query/join_index.h"

#include <algorithm>

#include "base/format.h"
#include "base/text.h"

namespace timeloom::query {
namespace {

const char* sign_of(int operation) {
  if (operation == SQLITE_INDEX_CONSTRAINT_EQ) return "=";
  if (operation == SQLITE_INDEX_CONSTRAINT_GT || operation == SQLITE_INDEX_CONSTRAINT_GE) return ">=";
  return "<=";
}

void bind(sqlite3_stmt* insert, int place, const TableColumn& column, TableReader& reader, size_t index,
          size_t row) {
  if (column.from == TableColumn::details) {
    sqlite3_bind_text(insert, place, reader.details(row).c_str(), -1, SQLITE_TRANSIENT);
  } else if (reader.column(index).is_present[row] == 0) {
    sqlite3_bind_null(insert, place);
  } else {
    sqlite3_bind_int64(insert, place, static_cast<int64_t>(reader.column(index).values[row]));
  }
}

}  // namespace

JoinIndex::JoinIndex(trace::Run& run, const EventTable& table, const Plan& plan) {
  std::vector<size_t> used;
  std::vector<std::string> columns = {"id INTEGER PRIMARY KEY"};
  std::vector<std::string> selected(table.columns.size(), "NULL");
  for (size_t i = 0; i < table.columns.size(); ++i) {
    if ((plan.used_columns >> i & 1) == 0) continue;
    used.push_back(i);
    columns.push_back(selected[i] = text("c{}", i));
  }
  sqlite3* database = database_.get();
  run_sql(database, text("CREATE TABLE t ({})", join(columns, ",")));
  run_sql(database, "BEGIN");
  const Statement insert = prepare(
      database, text("INSERT INTO t VALUES ({})", join(std::vector<std::string>(columns.size(), "?"), ",")));
  for (TableReader reader(run, table, {run.matching(table.filter)}); reader.next();) {
    for (size_t row = 0; row < reader.size(); ++row) {
      sqlite3_bind_int64(insert.get(), 1, reader.row_id(row));
      for (int place = 2; const size_t index : used) {
        bind(insert.get(), place++, table.columns[index], reader, index, row);
      }
      step(insert.get());
    }
  }

  // The columns that must be equal come first, and then those with a range.
  std::vector<std::string> conditions;
  std::vector<std::string> indexed;
  for (const bool is_equality : {true, false}) {
    for (size_t i = 0; i < plan.conditions.size(); ++i) {
      const auto [column, operation] = plan.conditions[i];
      if ((operation == SQLITE_INDEX_CONSTRAINT_EQ) != is_equality) continue;
      conditions.push_back(text("c{} {} ?{}", column, sign_of(operation), i + 1));
      if (std::ranges::count(indexed, selected[column]) == 0) indexed.push_back(selected[column]);
    }
  }
  if (!indexed.empty()) run_sql(database, text("CREATE INDEX i ON t ({})", join(indexed, ",")));
  run_sql(database, "COMMIT");
  search_ = text("SELECT {}, id FROM t WHERE {}", join(selected, ","),
                 conditions.empty() ? "1" : join(conditions, " AND "));
}

}  // namespace timeloom::query
