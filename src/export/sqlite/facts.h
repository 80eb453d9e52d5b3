// The tables that describe a run rather than hold its events, and the ids that they give to tracks.
#pragma once

#include <set>

#include "export/sqlite/connection.h"
#include "trace/run.h"

namespace timeloom::exports::sqlite {

// A track as the schema of Nsight Systems has it.
struct Place {
  // Serialised as machine << 48 | pid << 24 | tid.
  int64_t global_tid = 0;
  int64_t global_pid = 0;
  int64_t device = 0;
  int64_t context = 0;
  std::optional<int64_t> green_context;
  int64_t stream = 0;
};

// By track id. Processes with the same pid are put on different machines.
std::vector<Place> places_of(const trace::Run& run);

// After all events, since it writes the strings that they have used.
void write_facts(Connection& connection, trace::Run& run, const std::vector<Place>& places,
                 const std::set<trace::StringId>& not_text);

}  // namespace timeloom::exports::sqlite
