// Reads a SQLite file that is not trusted: read-only, plain tables only, and no code of its own is run.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "import/builder.h"
#include "import/source.h"

struct sqlite3;
struct sqlite3_stmt;

namespace timeloom::import {

bool is_database(std::string_view start);

// The result of one query. A cell that the query lacks reads as NULL.
class Rows {
 public:
  struct Cell {
    int index = -1;
    explicit operator bool() const { return index >= 0; }
  };

  // Takes the statement over. With null, there are no rows and failure() has `failure`.
  Rows(sqlite3_stmt* statement, std::string failure);

  // In any letter case.
  Cell cell(std::string_view name) const;

  // False at the end, and where the file is damaged.
  bool next();
  // SQLite's word for why the rows ended early, or "".
  const std::string& failure() const { return failure_; }

  bool is_null(Cell cell) const;
  bool is_bytes(Cell cell) const;
  // Also for a whole number that is stored as a real or as text.
  std::optional<int64_t> exact(Cell cell) const;
  int64_t integer(Cell cell) const { return exact(cell).value_or(0); }
  uint64_t natural(Cell cell) const { return static_cast<uint64_t>(integer(cell)); }
  double real(Cell cell) const;
  // Valid until next().
  std::string_view text(Cell cell) const;

  // Of all the cells of this row.
  uint64_t hash() const;

 private:
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
  std::string failure_;
};

class Database {
 public:
  // Throws Error if the list of tables cannot be read.
  explicit Database(const Input& input);

  bool has(std::string_view table) const;
  std::vector<std::string> tables() const;

  // All columns of a table, with `tail` after the FROM clause. No rows if there is no such table.
  Rows select(std::string_view table, std::string_view tail = "") const;
  Rows query(const std::string& sql) const;
  // 0 if the query fails.
  int64_t number(const std::string& sql) const;

  // Reports it if the rows ended early.
  void check(const Rows& rows, std::string_view table, Builder& builder) const;
  // Counts the rows of every other table that has times. `read` may be in any letter case.
  void skip_other_tables(Builder& builder, const std::set<std::string>& read) const;

 private:
  std::string name_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  std::map<std::string, std::string> tables_;  // by lower-case name
};

std::string quoted_name(std::string_view name);

}  // namespace timeloom::import
