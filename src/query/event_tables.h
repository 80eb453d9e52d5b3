// The tables of events that SQL, reader.h and Python share. They go by role, so each serves every vendor.
#pragma once

#include "trace/run.h"

namespace timeloom::query {

// The values are those of reader.h.
enum class ValueKind : uint8_t { integer = 1, real, text };

inline const char* sql_type(ValueKind kind) {
  return kind == ValueKind::integer ? "INTEGER" : kind == ValueKind::real ? "REAL" : "TEXT";
}

struct TableColumn {
  enum From : uint8_t {
    start,
    end,
    duration,
    event_name,
    // Of the event's track. `detail` names an attribute.
    track,
    of_track,
    of_process,
    // Of its type.
    source,
    type_name,
    of_type,
    unit,
    // `detail` names a column of its type.
    column,
    // The innermost function of that column's stack.
    function,
    // All columns as JSON. Only SQL has it, and only when it is named.
    details
  };

  const char* name;
  ValueKind kind;
  From from;
  const char* detail;
  const char* meaning;

  bool is_of_track() const { return from >= track && from <= of_process; }
  bool is_of_type() const { return from >= source && from <= unit; }
};

struct EventTable {
  const char* name;
  const char* meaning;
  trace::TypeFilter filter;
  std::vector<TableColumn> columns;
};

const std::vector<EventTable>& event_tables();

}  // namespace timeloom::query
