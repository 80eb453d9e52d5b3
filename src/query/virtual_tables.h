// The tables of events as virtual tables of SQLite. Conditions on time, track and source pass over whole
// blocks.
#pragma once

#include "query/sql.h"
#include "trace/run.h"

namespace timeloom::query {

// How much of the trace the queries have decoded.
struct Effort {
  uint64_t blocks = 0;
  uint64_t events = 0;
};

// Both must outlive the database.
void add_virtual_tables(sqlite3* database, trace::Run& run, Effort& effort);

}  // namespace timeloom::query
