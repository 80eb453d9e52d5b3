// The tables of events that Nsight Systems exports, and what fills each of their columns.
#pragma once

#include <span>

#include "trace/model.h"

namespace timeloom::exports::sqlite {

struct NsysTable {
  const char* name;
  // Each is declared as for Connection::create(). After an "=" comes a number, the name of a column of the
  // type, or one of the words of `Fill` with a "$" before it. With none it is NULL, or 0 where it must not
  // be.
  const char* columns;
  bool (*takes)(const trace::Type& type);
};

// Null if the type has no place in the schema.
const NsysTable* nsys_table_of(const trace::Type& type);
// It is written even with no rows, since popular scripts fail without it.
const NsysTable& nvtx_table();

}  // namespace timeloom::exports::sqlite
