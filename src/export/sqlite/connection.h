// A new SQLite file, written once and as fast as that allows.
#pragma once

#include <memory>
#include <variant>
#include <vector>

#include "export/output.h"

struct sqlite3;
struct sqlite3_stmt;

namespace timeloom::exports::sqlite {

struct Bytes {
  std::string_view data;
};
// Text is made valid UTF-8.
using Value = std::variant<std::monostate, int64_t, double, std::string_view, Bytes>;

inline Value value_of(std::optional<int64_t> number) { return number ? Value(*number) : Value(); }

class Connection;

class Insert {
 public:
  // `columns` has commas between the names.
  Insert(Connection& connection, std::string_view table, std::string_view columns);

  // Gives the next column its value. The last one adds the row.
  void put(const Value& value);
  void operator()(std::initializer_list<Value> row) {
    for (const Value& value : row) put(value);
  }

 private:
  Connection& connection_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
  int count_ = 0;
  int next_ = 0;
};

// Everything throws Error.
class Connection {
 public:
  explicit Connection(Output& output);

  void run(const std::string& sql);
  // A column is "name", with "!" after it for NOT NULL and ":T", ":R" or ":B" for a type other than INTEGER.
  // One with "*" is the primary key. Nothing happens if the table is there.
  void create(std::string_view table, std::string_view columns);
  // The same, for filling all of its columns.
  Insert create_for_insert(std::string_view table, std::string_view columns);
  void commit() { run("COMMIT"); }

 private:
  friend class Insert;

  void check(int status) const;

  Output& output_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
};

// "name" for "name!:T".
std::string_view column_name(std::string_view declared);

}  // namespace timeloom::exports::sqlite
