// The rows of a table of events, a block at a time and column by column.
#pragma once

#include "query/event_tables.h"
#include "trace/cursor.h"

namespace timeloom::query {

// A value is an integer, the bits of a double, or the id of one of the run's strings.
struct Cells {
  std::vector<uint64_t> values;
  std::vector<uint8_t> is_present;
};

class TableReader {
 public:
  TableReader(trace::Run& run, const EventTable& table, trace::Wanted wanted)
      : run_(run), table_(table), cursor_(run, std::move(wanted)), columns_(table.columns.size()) {}

  // False at the end.
  bool next();
  size_t size() { return cursor_.batch().size(); }
  // It is worked out when it is first asked for.
  const Cells& column(size_t index) {
    if (columns_[index].values.empty()) fill(table_.columns[index], columns_[index]);
    return columns_[index];
  }
  std::string details(size_t row);
  int64_t row_id(size_t row) const {
    return static_cast<int64_t>(cursor_.place() * trace::max_block_events + row);
  }

 private:
  void fill(const TableColumn& column, Cells& cells);
  void fill_from_type(const TableColumn& column, Cells& cells);

  trace::Run& run_;
  const EventTable& table_;
  trace::Cursor cursor_;
  std::vector<Cells> columns_;
};

// For columns that are the same for all events of a track, or of a type.
std::optional<int64_t> value_for_track(const trace::Run& run, const TableColumn& column,
                                       trace::TrackId track);
std::string_view value_for_type(const TableColumn& column, const trace::Type& type);

}  // namespace timeloom::query
