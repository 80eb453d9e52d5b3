#include "import/database.h"

#include <sqlite3.h>
#include <xxhash.h>

#include <bit>
#include <cmath>

#include "base/error.h"
#include "base/file.h"
#include "base/format.h"
#include "base/text.h"

namespace timeloom::import {
namespace {

std::string uri_of(const std::string& path) {
  std::string uri = "file:";
  for (const char c : path) uri += text("%{:02x}", static_cast<uint8_t>(c));
  // As immutable it needs no lock and leaves no file beside it, but a log of later changes would be missed.
  return uri + (exists(path + "-wal") ? "?mode=ro" : "?immutable=1");
}

}  // namespace

bool is_database(std::string_view start) { return start.starts_with("SQLite format 3"); }

std::string quoted_name(std::string_view name) {
  std::string quoted = "\"";
  for (const char c : name) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

Rows::Rows(sqlite3_stmt* statement, std::string failure)
    : statement_(statement, sqlite3_finalize), failure_(std::move(failure)) {}

Rows::Cell Rows::cell(std::string_view name) const {
  for (int i = 0; i < sqlite3_column_count(statement_.get()); ++i) {
    const char* column = sqlite3_column_name(statement_.get(), i);
    if (column != nullptr && lower_case(column) == lower_case(name)) return {i};
  }
  return {};
}

bool Rows::next() {
  if (!statement_) return false;
  const int status = sqlite3_step(statement_.get());
  if (status == SQLITE_ROW) return true;
  if (status != SQLITE_DONE) failure_ = sqlite3_errstr(status);
  statement_.reset();
  return false;
}

bool Rows::is_null(Cell cell) const {
  return !cell || sqlite3_column_type(statement_.get(), cell.index) == SQLITE_NULL;
}

bool Rows::is_bytes(Cell cell) const {
  return cell && sqlite3_column_type(statement_.get(), cell.index) == SQLITE_BLOB;
}

std::optional<int64_t> Rows::exact(Cell cell) const {
  const int type = cell ? sqlite3_column_type(statement_.get(), cell.index) : SQLITE_NULL;
  if (type == SQLITE_INTEGER) return sqlite3_column_int64(statement_.get(), cell.index);
  if (type == SQLITE_TEXT) return parse_integer(trim(text(cell)));
  if (type == SQLITE_FLOAT && std::abs(real(cell)) < 9e18) return std::llround(real(cell));
  return std::nullopt;
}

double Rows::real(Cell cell) const { return cell ? sqlite3_column_double(statement_.get(), cell.index) : 0; }

std::string_view Rows::text(Cell cell) const {
  const unsigned char* bytes = cell ? sqlite3_column_text(statement_.get(), cell.index) : nullptr;
  if (bytes == nullptr) return {};
  return {reinterpret_cast<const char*>(bytes),
          static_cast<size_t>(sqlite3_column_bytes(statement_.get(), cell.index))};
}

uint64_t Rows::hash() const {
  uint64_t hash = 0;
  for (Cell cell{0}; cell.index < sqlite3_column_count(statement_.get()); ++cell.index) {
    const int type = sqlite3_column_type(statement_.get(), cell.index);
    if (type == SQLITE_TEXT || type == SQLITE_BLOB) {
      const std::string_view bytes = text(cell);
      hash = XXH3_64bits_withSeed(bytes.data(), bytes.size(), hash);
    } else {
      const uint64_t bits = type == SQLITE_FLOAT ? std::bit_cast<uint64_t>(real(cell)) : natural(cell);
      hash = XXH3_64bits_withSeed(&bits, sizeof bits, hash + static_cast<uint64_t>(type));
    }
  }
  return hash;
}

Database::Database(const Input& input) : name_(input.name), handle_(nullptr, sqlite3_close) {
  sqlite3* handle = nullptr;
  const int status = sqlite3_open_v2(uri_of(input.path).c_str(), &handle,
                                     SQLITE_OPEN_READONLY | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(handle);
  std::string failure = sqlite3_errstr(status);
  if (status == SQLITE_OK) {
    sqlite3_db_config(handle, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
    sqlite3_exec(handle, "PRAGMA trusted_schema=OFF; PRAGMA cell_size_check=ON", nullptr, nullptr, nullptr);
    sqlite3_db_config(handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
    sqlite3_drop_modules(handle, nullptr);
    sqlite3_limit(handle, SQLITE_LIMIT_LENGTH, 256 << 20);
    // Views and virtual tables have no root page.
    Rows rows = query("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0");
    while (rows.next()) tables_[lower_case(rows.text({0}))] = rows.text({0});
    failure = rows.failure();
  }
  if (!failure.empty()) {
    throw Error(text("{} is a SQLite database that is cut or damaged: {}. Copy or export it again.",
                     input.name, failure));
  }
}

bool Database::has(std::string_view table) const { return tables_.contains(lower_case(table)); }

std::vector<std::string> Database::tables() const {
  std::vector<std::string> names;
  names.reserve(tables_.size());
  for (const auto& [lower, name] : tables_) names.push_back(name);
  return names;
}

Rows Database::query(const std::string& sql) const {
  sqlite3_stmt* statement = nullptr;
  const bool is_ready = sqlite3_prepare_v2(handle_.get(), sql.c_str(), -1, &statement, nullptr) == SQLITE_OK;
  return {statement, is_ready ? "" : sqlite3_errmsg(handle_.get())};
}

Rows Database::select(std::string_view table, std::string_view tail) const {
  return has(table) ? query(text("SELECT * FROM {} {}", quoted_name(table), tail)) : Rows(nullptr, "");
}

int64_t Database::number(const std::string& sql) const {
  Rows rows = query(sql);
  return rows.next() ? rows.integer({0}) : 0;
}

void Database::check(const Rows& rows, std::string_view table, Builder& builder) const {
  if (rows.failure().empty()) return;
  builder.report({"table_damaged",
                  text("The table {} of {} cannot be read to its end: {}. Copy or export the file again.",
                       table, name_, rows.failure()),
                  trace::all_sources});
}

void Database::skip_other_tables(Builder& builder, const std::set<std::string>& read) const {
  auto others = tables_;
  for (const std::string& table : read) others.erase(lower_case(table));
  for (const auto& [lower, table] : others) {
    const Rows columns = select(table, "LIMIT 0");
    if (!columns.cell("start") && !columns.cell("timestamp") && !columns.cell("start_id")) continue;
    builder.report({"table_skipped", text("Rows of {}, a table that is not imported: {{count}}.", table), "",
                    false, static_cast<uint64_t>(number("SELECT count(*) FROM " + quoted_name(table)))});
  }
}

}  // namespace timeloom::import
