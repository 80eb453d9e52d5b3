#include "query/virtual_tables.h"

#include <algorithm>
#include <cmath>

#include "base/format.h"
#include "base/text.h"
#include "query/join_index.h"

namespace timeloom::query {
namespace {

// One way that queries read a table, and what it has cost so far.
struct Access {
  Plan plan;
  uint64_t scans = 0;
  uint64_t rows_scanned = 0;
  std::unique_ptr<JoinIndex> index;
};

struct Table : sqlite3_vtab {
  trace::Run& run;
  const EventTable& events;
  Effort& effort;
  std::deque<Access> accesses;
};

// SQLite checks every condition again, so a bound may let too much through, but never too little.
struct Bound {
  size_t column = 0;
  int64_t least = INT64_MIN;
  int64_t most = INT64_MAX;

  bool holds(int64_t value) const { return value >= least && value <= most; }
};

// Nothing if it says nothing that is cheap to check.
std::optional<Bound> bound_of(const Table& table, Plan::Condition condition, sqlite3_value* value) {
  const Bound impossible = {condition.column, 1, 0};
  if (sqlite3_value_type(value) == SQLITE_NULL) return impossible;
  if (table.events.columns[condition.column].kind == ValueKind::text) {
    if (sqlite3_value_type(value) != SQLITE_TEXT) return std::nullopt;
    const auto* bytes = reinterpret_cast<const char*>(sqlite3_value_text(value));
    const std::string_view text(bytes, static_cast<size_t>(sqlite3_value_bytes(value)));
    const int64_t id = number(table.run.names().intern(text));
    return Bound{condition.column, id, id};
  }
  const int type = sqlite3_value_numeric_type(value);
  const double real = sqlite3_value_double(value);
  if ((type != SQLITE_INTEGER && type != SQLITE_FLOAT) || std::abs(real) > 9e18) return std::nullopt;
  const int64_t whole = type == SQLITE_INTEGER ? sqlite3_value_int64(value) : static_cast<int64_t>(real);
  const bool is_below =
      condition.operation == SQLITE_INDEX_CONSTRAINT_LT || condition.operation == SQLITE_INDEX_CONSTRAINT_LE;
  const bool is_above = !is_below && condition.operation != SQLITE_INDEX_CONSTRAINT_EQ;
  return Bound{condition.column, is_below ? INT64_MIN : whole, is_above ? INT64_MAX : whole};
}

trace::Wanted wanted_by(const Table& table, const std::vector<Bound>& bounds) {
  trace::Run& run = table.run;
  trace::Wanted wanted = {run.matching(table.events.filter)};
  for (const Bound& bound : bounds) {
    const TableColumn& column = table.events.columns[bound.column];
    if (column.from == TableColumn::start || column.from == TableColumn::end) {
      wanted.window = {std::max(wanted.window.start, bound.least), std::min(wanted.window.end, bound.most)};
    }
    for (size_t id = 0; column.is_of_type() && id < wanted.types.size(); ++id) {
      wanted.types[id] = wanted.types[id] &&
                         bound.holds(number(run.names().intern(value_for_type(column, run.types()[id]))));
    }
    if (column.is_of_track()) wanted.tracks.resize(run.tracks().size(), true);
    for (uint32_t id = 0; column.is_of_track() && id < wanted.tracks.size(); ++id) {
      const std::optional<int64_t> value = value_for_track(run, column, trace::TrackId{id});
      wanted.tracks[id] = wanted.tracks[id] && value && bound.holds(*value);
    }
  }
  return wanted;
}

class Cursor : public sqlite3_vtab_cursor {
 public:
  explicit Cursor(Table& table) : sqlite3_vtab_cursor{}, table_(table) {}

  void start(Access& access, std::span<sqlite3_value*> values) {
    bounds_.clear();
    for (size_t i = 0; i < values.size(); ++i) {
      if (const std::optional<Bound> bound = bound_of(table_, access.plan.conditions[i], values[i])) {
        bounds_.push_back(*bound);
      }
    }
    // An index costs about as much as this many scans.
    constexpr uint64_t worth_scans = 16;
    const bool is_repeated = ++access.scans > 4 * worth_scans ||
                             access.rows_scanned > worth_scans * table_.run.count(table_.events.filter);
    if (!access.index && is_repeated) {
      access.index = std::make_unique<JoinIndex>(table_.run, table_.events, access.plan);
    }
    if (std::exchange(access_, &access) != &access || bounds_.size() < values.size()) search_.reset();
    if (access.index && bounds_.size() == values.size()) {
      if (!search_) search_ = access.index->search();
      sqlite3_reset(search_.get());
      for (int place = 1; const Bound& bound : bounds_) {
        sqlite3_bind_int64(search_.get(), place++, bound.least != INT64_MIN ? bound.least : bound.most);
      }
    } else {
      reader_ = std::make_unique<TableReader>(table_.run, table_.events, wanted_by(table_, bounds_));
      row_ = rows_ = 0;
    }
    next();
  }

  void next() {
    if (search_) return void(is_at_end_ = !step(search_.get()));
    do {
      if (++row_ < rows_) continue;
      is_at_end_ = !reader_->next();
      if (is_at_end_) return;
      row_ = 0;
      rows_ = reader_->size();
      access_->rows_scanned += rows_;
      table_.effort = {table_.effort.blocks + 1, table_.effort.events + rows_};
    } while (!std::ranges::all_of(bounds_, [this](const Bound& bound) {
      return bound.holds(static_cast<int64_t>(reader_->column(bound.column).values[row_]));
    }));
  }

  bool is_at_end() const { return is_at_end_; }

  void give(sqlite3_context* result, size_t index) {
    const TableColumn& column = table_.events.columns[index];
    const auto place = static_cast<int>(index);
    if (column.from == TableColumn::details) {
      return search_ ? sqlite3_result_value(result, sqlite3_column_value(search_.get(), place))
                     : sqlite3_result_text(result, reader_->details(row_).c_str(), -1, SQLITE_TRANSIENT);
    }
    if (search_ ? sqlite3_column_type(search_.get(), place) == SQLITE_NULL
                : reader_->column(index).is_present[row_] == 0) {
      return;
    }
    const int64_t value = search_ ? sqlite3_column_int64(search_.get(), place)
                                  : static_cast<int64_t>(reader_->column(index).values[row_]);
    if (column.kind == ValueKind::integer) return sqlite3_result_int64(result, value);
    if (column.kind == ValueKind::real) return sqlite3_result_double(result, std::bit_cast<double>(value));
    const std::string_view name = table_.run.names()[trace::StringId{static_cast<uint32_t>(value)}];
    sqlite3_result_text64(result, name.empty() ? "" : name.data(), name.size(), SQLITE_STATIC, SQLITE_UTF8);
  }

  int64_t row_id() const {
    return search_ ? sqlite3_column_int64(search_.get(), static_cast<int>(table_.events.columns.size()))
                   : reader_->row_id(row_);
  }

 private:
  Table& table_;
  Access* access_ = nullptr;
  std::vector<Bound> bounds_;
  std::unique_ptr<TableReader> reader_;
  size_t row_ = 0;
  size_t rows_ = 0;
  Statement search_;
  bool is_at_end_ = true;
};

// No exception may pass through SQLite.
template <class Work>
int guarded(sqlite3_vtab* table, const Work& work) {
  try {
    work();
    return SQLITE_OK;
  } catch (const std::exception& error) {
    sqlite3_free(std::exchange(table->zErrMsg, sqlite3_mprintf("%s", error.what())));
    return SQLITE_ERROR;
  }
}

int connect(sqlite3* database, void* prototype, int /*count*/, const char* const* /*arguments*/,
            sqlite3_vtab** made, char** /*error*/) {
  auto& table = *static_cast<Table*>(prototype);
  std::vector<std::string> columns;
  columns.reserve(table.events.columns.size());
  for (const TableColumn& column : table.events.columns) {
    columns.push_back(text("\"{}\" {}{}", column.name, sql_type(column.kind),
                           column.from == TableColumn::details ? " HIDDEN" : ""));
  }
  *made = &table;
  return sqlite3_declare_vtab(database, text("CREATE TABLE x ({})", join(columns, ",")).c_str());
}

void choose_plan(Table& table, sqlite3_index_info& query) {
  Plan plan = {query.colUsed};
  auto rows = static_cast<double>(table.run.count(table.events.filter)) + 100;
  for (int i = 0; i < query.nConstraint; ++i) {
    const auto& condition = query.aConstraint[i];
    if (condition.usable == 0 || condition.iColumn < 0 || condition.op > SQLITE_INDEX_CONSTRAINT_GE) continue;
    const TableColumn& column = table.events.columns[static_cast<size_t>(condition.iColumn)];
    const bool is_equality = condition.op == SQLITE_INDEX_CONSTRAINT_EQ;
    const bool is_exact_text = is_equality && sqlite3_vtab_collation(&query, i) == std::string_view("BINARY");
    if (column.kind == ValueKind::real || column.from == TableColumn::details ||
        (column.kind == ValueKind::text && !is_exact_text)) {
      continue;
    }
    plan.conditions.push_back({static_cast<size_t>(condition.iColumn), condition.op});
    plan.used_columns |= uint64_t{1} << condition.iColumn;
    query.aConstraintUsage[i].argvIndex = static_cast<int>(plan.conditions.size());
    // A track or a type has many events, and an id few.
    rows /= column.is_of_track() || column.is_of_type() ? 2 : is_equality ? 1000 : 10;
  }
  auto known = std::ranges::find(table.accesses, plan, &Access::plan);
  if (known == table.accesses.end()) known = table.accesses.insert(known, {std::move(plan)});
  query.idxNum = static_cast<int>(known - table.accesses.begin());
  query.estimatedCost = rows + 1;
  query.estimatedRows = static_cast<int64_t>(rows) + 1;
}

sqlite3_module make_module() {
  static constexpr auto cursor = [](sqlite3_vtab_cursor* base) { return static_cast<Cursor*>(base); };
  sqlite3_module module{};
  module.xConnect = connect;
  module.xDisconnect = [](sqlite3_vtab*) { return SQLITE_OK; };
  module.xBestIndex = [](sqlite3_vtab* table, sqlite3_index_info* query) {
    return guarded(table, [&] { choose_plan(*static_cast<Table*>(table), *query); });
  };
  module.xOpen = [](sqlite3_vtab* table, sqlite3_vtab_cursor** made) {
    return guarded(table, [&] { *made = new Cursor(*static_cast<Table*>(table)); });
  };
  module.xClose = [](sqlite3_vtab_cursor* base) {
    delete cursor(base);
    return SQLITE_OK;
  };
  module.xFilter = [](sqlite3_vtab_cursor* base, int access, const char*, int count, sqlite3_value** values) {
    return guarded(base->pVtab, [&] {
      cursor(base)->start(static_cast<Table*>(base->pVtab)->accesses[static_cast<size_t>(access)],
                          {values, static_cast<size_t>(count)});
    });
  };
  module.xNext = [](sqlite3_vtab_cursor* base) {
    return guarded(base->pVtab, [base] { cursor(base)->next(); });
  };
  module.xEof = [](sqlite3_vtab_cursor* base) { return cursor(base)->is_at_end() ? 1 : 0; };
  module.xColumn = [](sqlite3_vtab_cursor* base, sqlite3_context* result, int column) {
    return guarded(base->pVtab, [&] { cursor(base)->give(result, static_cast<size_t>(column)); });
  };
  module.xRowid = [](sqlite3_vtab_cursor* base, sqlite3_int64* id) {
    *id = cursor(base)->row_id();
    return SQLITE_OK;
  };
  return module;
}

}  // namespace

void add_virtual_tables(sqlite3* database, trace::Run& run, Effort& effort) {
  static const sqlite3_module module = make_module();
  for (const EventTable& events : event_tables()) {
    sqlite3_create_module_v2(database, events.name, &module, new Table{{}, run, events, effort},
                             [](void* table) { delete static_cast<Table*>(table); });
  }
}

}  // namespace timeloom::query
