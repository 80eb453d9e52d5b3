// The C functions of reader.h.
#include "timeloom/reader.h"

#include <algorithm>

#include "base/console.h"
#include "base/format.h"
#include "base/text.h"
#include "base/utf8.h"
#include "import/input.h"
#include "query/session.h"
#include "query/table_reader.h"

namespace timeloom::query {
namespace {

struct Opened {
  import::OpenedRun files;
  Session session{files.run, files.warnings};
};

// Codes for text, with all that is not UTF-8 replaced.
class Texts {
 public:
  uint64_t code_of(std::string_view raw) {
    // The 0 is part of what is kept, so that a view of it is a C string.
    return strings_.intern(valid_utf8(raw) + '\0');
  }
  const char* operator[](int64_t code) const {
    if (code <= 0 || static_cast<size_t>(code) >= strings_.size()) {
      throw Error(text("there is no text with the code {}.", code));
    }
    return strings_[static_cast<uint32_t>(code)].data();
  }

 private:
  StringTable strings_;
};

class Batches {
 public:
  Batches() = default;
  Batches(const Batches&) = delete;
  Batches& operator=(const Batches&) = delete;
  virtual ~Batches() = default;

  virtual size_t next() = 0;
  virtual const Cells& cells(size_t column) = 0;

  std::vector<std::pair<std::string, ValueKind>> columns;
  Texts texts;
};

class EventBatches : public Batches {
 public:
  EventBatches(trace::Run& run, const EventTable& table, trace::Interval window)
      : run_(run),
        reader_(run, table, {run.matching(table.filter), window}),
        window_(window),
        has_end_(table.columns[1].from == TableColumn::end) {
    for (const TableColumn& column : table.columns) {
      if (column.from != TableColumn::details) columns.emplace_back(column.name, column.kind);
    }
  }

  size_t next() override {
    chosen_.assign(columns.size(), {});
    for (rows_.clear(); rows_.empty() && reader_.next();) {
      const std::vector<uint64_t>&starts = reader_.column(0).values,
            &ends = reader_.column(has_end_ ? 1 : 0).values;
      for (uint32_t row = 0; row < reader_.size(); ++row) {
        if (window_.overlaps({static_cast<int64_t>(starts[row]), static_cast<int64_t>(ends[row])})) {
          rows_.push_back(row);
        }
      }
    }
    return rows_.size();
  }

  const Cells& cells(size_t column) override {
    chosen_.resize(columns.size());
    Cells& cells = chosen_[column];
    if (cells.values.size() == rows_.size()) return cells;
    const Cells& all = reader_.column(column);
    codes_.resize(run_.names().string_count());
    for (const uint32_t row : rows_) {
      uint64_t value = all.values[row];
      if (columns[column].second == ValueKind::text) {
        if (codes_[value] == 0) {
          codes_[value] = texts.code_of(run_.names()[trace::StringId{static_cast<uint32_t>(value)}]);
        }
        value = codes_[value];
      }
      cells.values.push_back(value);
      cells.is_present.push_back(all.is_present[row]);
    }
    return cells;
  }

 private:
  trace::Run& run_;
  TableReader reader_;
  trace::Interval window_;
  bool has_end_;
  std::vector<uint32_t> rows_;
  std::vector<Cells> chosen_;
  // By the id of the run's string.
  std::vector<uint64_t> codes_;
};

class SpooledBatches : public Batches {
 public:
  explicit SpooledBatches(std::shared_ptr<const Spool> spool)
      : spool_(std::move(spool)), cells_(spool_->names().size()) {
    for (size_t i = 0; i < cells_.size(); ++i) {
      columns.emplace_back(valid_utf8(spool_->names()[i]), spool_->kind(i));
    }
  }

  size_t next() override {
    cells_.assign(columns.size(), {});
    size_t rows = 0;
    if (page_ == spool_->page_count()) return rows;
    spool_->read_page(page_++, [&](const report::Row& row) {
      ++rows;
      for (size_t i = 0; i < row.size(); ++i) {
        cells_[i].values.push_back(bits_of(row[i], columns[i].second));
        cells_[i].is_present.push_back(row[i].value().index() != 0 ? 1 : 0);
      }
    });
    return rows;
  }

  const Cells& cells(size_t column) override { return cells_[column]; }

 private:
  uint64_t bits_of(const report::Cell& cell, ValueKind kind) {
    const auto* integer = std::get_if<int64_t>(&cell.value());
    const auto* real = std::get_if<double>(&cell.value());
    if (kind == ValueKind::integer) return integer != nullptr ? static_cast<uint64_t>(*integer) : 0;
    if (kind == ValueKind::real) {
      return std::bit_cast<uint64_t>(real != nullptr      ? *real
                                     : integer != nullptr ? static_cast<double>(*integer)
                                                          : 0);
    }
    const auto* raw = std::get_if<std::string_view>(&cell.value());
    return texts.code_of(raw != nullptr ? std::string(*raw)
                                        : number_text({"", report::Kind::number}, cell, {}).value_or(""));
  }

  std::shared_ptr<const Spool> spool_;
  size_t page_ = 0;
  std::vector<Cells> cells_;
};

thread_local std::string last_error;

// A null handle is the result of a failure, whose message stays.
template <class Result, class Work>
Result guarded(const void* handle, Result failure, const Work& work) {
  try {
    return handle != nullptr ? work() : failure;
  } catch (const std::exception& error) {
    last_error = valid_utf8(error.what());
    return failure;
  }
}

size_t checked(const Batches& batches, int column) {
  if (column < 0 || static_cast<size_t>(column) >= batches.columns.size()) {
    throw Error(text("the table has no column {}.", column));
  }
  return static_cast<size_t>(column);
}

}  // namespace
}  // namespace timeloom::query

using namespace timeloom;
using namespace timeloom::query;

struct timeloom_trace {
  std::shared_ptr<Opened> opened;
};

struct timeloom_table {
  std::shared_ptr<Opened> opened;
  std::unique_ptr<Batches> batches;
};

const char* timeloom_version() { return TIMELOOM_VERSION; }
const char* timeloom_error() { return last_error.c_str(); }

timeloom_trace* timeloom_open(const char* const* paths, size_t count) {
  return guarded<timeloom_trace*>(&last_error, nullptr, [&] {
    if (paths == nullptr || count == 0 || std::count(paths, paths + count, nullptr) > 0) {
      throw Error("no file was given.");
    }
    console::set_quiet(true);
    std::shared_ptr<Opened> opened(new Opened{import::open_run({paths, paths + count})});
    return new timeloom_trace{std::move(opened)};
  });
}

void timeloom_close(timeloom_trace* trace) { delete trace; }

timeloom_table* timeloom_read(timeloom_trace* trace, const char* name, int64_t start, int64_t end) {
  return guarded<timeloom_table*>(name != nullptr ? trace : nullptr, nullptr, [&] {
    const trace::Interval window = {std::max(start, -trace::time_limit), std::min(end, trace::time_limit)};
    for (const EventTable& table : event_tables()) {
      if (lower_case(name) != table.name) continue;
      return new timeloom_table{trace->opened,
                                std::make_unique<EventBatches>(trace->opened->files.run, table, window)};
    }
    return new timeloom_table{
        trace->opened, std::make_unique<SpooledBatches>(trace->opened->session.whole_table(name, window))};
  });
}

timeloom_table* timeloom_query(timeloom_trace* trace, const char* sql) {
  return guarded<timeloom_table*>(sql != nullptr ? trace : nullptr, nullptr, [&] {
    return new timeloom_table{trace->opened,
                              std::make_unique<SpooledBatches>(trace->opened->session.run(sql))};
  });
}

void timeloom_close_table(timeloom_table* table) { delete table; }

int timeloom_column_count(const timeloom_table* table) {
  return guarded(table, -1, [&] { return static_cast<int>(table->batches->columns.size()); });
}

const char* timeloom_column_name(const timeloom_table* table, int column) {
  return guarded<const char*>(table, nullptr, [&] {
    return table->batches->columns[checked(*table->batches, column)].first.c_str();
  });
}

int timeloom_column_kind(const timeloom_table* table, int column) {
  return guarded(table, -1, [&] {
    return static_cast<int>(table->batches->columns[checked(*table->batches, column)].second);
  });
}

int64_t timeloom_next(timeloom_table* table) {
  return guarded<int64_t>(table, -1, [&] { return static_cast<int64_t>(table->batches->next()); });
}

const void* timeloom_values(timeloom_table* table, int column) {
  return guarded<const uint64_t*>(
      table, nullptr, [&] { return table->batches->cells(checked(*table->batches, column)).values.data(); });
}

const uint8_t* timeloom_present(timeloom_table* table, int column) {
  return guarded<const uint8_t*>(table, nullptr, [&] {
    return table->batches->cells(checked(*table->batches, column)).is_present.data();
  });
}

const char* timeloom_text(timeloom_table* table, int64_t code) {
  return guarded<const char*>(table, nullptr, [&] { return table->batches->texts[code]; });
}
