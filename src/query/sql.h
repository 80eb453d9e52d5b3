// Owners of SQLite's handles, and calls that throw Error with its message.
#pragma once

#include <sqlite3.h>

#include <memory>
#include <string>

#include "base/error.h"

namespace timeloom::query {

using Database = std::unique_ptr<sqlite3, int (*)(sqlite3*)>;
struct Finalize {
  void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
};
using Statement = std::unique_ptr<sqlite3_stmt, Finalize>;

// It is in memory while it is small, and in a file with no name beyond that.
inline Database temporary_database() {
  sqlite3* handle = nullptr;
  const int status =
      sqlite3_open_v2("", &handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, nullptr);
  Database database(handle, sqlite3_close_v2);
  if (status != SQLITE_OK) throw std::bad_alloc();
  sqlite3_exec(handle, "PRAGMA journal_mode=OFF; PRAGMA cache_size=-32768", nullptr, nullptr, nullptr);
  return database;
}

inline Statement prepare(sqlite3* database, const std::string& sql) {
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(database, sql.c_str(), -1, &statement, nullptr) != SQLITE_OK) {
    throw Error(sqlite3_errmsg(database));
  }
  return Statement(statement);
}

// False after the last row, and then the statement is ready to run again.
inline bool step(sqlite3_stmt* statement) {
  if (sqlite3_step(statement) == SQLITE_ROW) return true;
  if (sqlite3_reset(statement) != SQLITE_OK) throw Error(sqlite3_errmsg(sqlite3_db_handle(statement)));
  return false;
}

inline void run_sql(sqlite3* database, const std::string& sql) { step(prepare(database, sql).get()); }

}  // namespace timeloom::query
