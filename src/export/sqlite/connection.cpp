#include "export/sqlite/connection.h"

#include <sqlite3.h>

#include "base/format.h"
#include "base/text.h"
#include "base/utf8.h"

namespace timeloom::exports::sqlite {

std::string_view column_name(std::string_view declared) {
  return declared.substr(0, declared.find_first_of("!:*"));
}

Insert::Insert(Connection& connection, std::string_view table, std::string_view columns)
    : connection_(connection), statement_(nullptr, sqlite3_finalize) {
  std::vector<std::string> names;
  for (const std::string_view column : split(columns, ',')) {
    names.push_back(text("\"{}\"", column_name(column)));
  }
  count_ = static_cast<int>(names.size());
  const std::string sql = text("INSERT INTO {} ({}) VALUES ({})", table, join(names, ","),
                               join(std::vector<std::string>(names.size(), "?"), ","));
  sqlite3_stmt* statement = nullptr;
  connection.check(sqlite3_prepare_v2(connection.handle_.get(), sql.c_str(), -1, &statement, nullptr));
  statement_.reset(statement);
}

void Insert::put(const Value& value) {
  sqlite3_stmt* statement = statement_.get();
  ++next_;
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    sqlite3_bind_int64(statement, next_, *integer);
  } else if (const auto* real = std::get_if<double>(&value)) {
    sqlite3_bind_double(statement, next_, *real);
  } else if (const auto* raw = std::get_if<std::string_view>(&value)) {
    const std::string valid = valid_utf8(*raw);
    connection_.check(
        sqlite3_bind_text64(statement, next_, valid.c_str(), valid.size(), SQLITE_TRANSIENT, SQLITE_UTF8));
  } else if (const auto* bytes = std::get_if<Bytes>(&value)) {
    connection_.check(
        sqlite3_bind_blob64(statement, next_, bytes->data.data(), bytes->data.size(), SQLITE_TRANSIENT));
  } else {
    sqlite3_bind_null(statement, next_);
  }
  if (next_ < count_) return;
  next_ = 0;
  sqlite3_step(statement);
  connection_.check(sqlite3_reset(statement));
}

Connection::Connection(Output& output) : output_(output), handle_(nullptr, sqlite3_close_v2) {
  // A name that starts with "file:" would be taken for a URI.
  const std::string path = (output.temporary_path().starts_with('/') ? "" : "./") + output.temporary_path();
  sqlite3* handle = nullptr;
  const int status =
      sqlite3_open_v2(path.c_str(), &handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(handle);
  check(status);
  // Nobody else has the file, so it needs no lock, which some cluster file systems lack.
  run("PRAGMA locking_mode=EXCLUSIVE; PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; BEGIN");
}

void Connection::check(int status) const {
  if (status != SQLITE_OK) output_.fail(sqlite3_errmsg(handle_.get()));
}

void Connection::run(const std::string& sql) {
  check(sqlite3_exec(handle_.get(), sql.c_str(), nullptr, nullptr, nullptr));
}

void Connection::create(std::string_view table, std::string_view columns) {
  std::vector<std::string> declared;
  for (const std::string_view column : split(columns, ',')) {
    const char* type = column.ends_with(":T")   ? "TEXT"
                       : column.ends_with(":R") ? "REAL"
                       : column.ends_with(":B") ? "BLOB"
                                                : "INTEGER";
    declared.push_back(text("\"{}\" {}{}", column_name(column), type,
                            column.ends_with('*')                        ? " NOT NULL PRIMARY KEY"
                            : column.find('!') != std::string_view::npos ? " NOT NULL"
                                                                         : ""));
  }
  run(text("CREATE TABLE IF NOT EXISTS {} ({})", table, join(declared, ", ")));
}

Insert Connection::create_for_insert(std::string_view table, std::string_view columns) {
  create(table, columns);
  return {*this, table, columns};
}

}  // namespace timeloom::exports::sqlite
