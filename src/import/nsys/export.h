// An export that is being read: its strings, processes and threads, and the checks that every table needs.
#pragma once

#include <set>
#include <unordered_map>

#include "import/database.h"
#include "trace/diagnostic.h"

namespace timeloom::import::nsys {

class Export {
 public:
  Export(const Database& database, Builder& builder);

  const Database& database() const { return database_; }
  trace::Writer& writer() { return writer_; }
  WorkChecks& checks() { return builder_.checks(); }
  trace::TrackId host() const { return builder_.tracks().host(); }
  trace::Nanos session_end() const { return session_end_; }

  // A string of StringIds. One that is missing is counted.
  std::string_view text_of(const Rows& rows, Rows::Cell id);
  trace::StringId string(const Rows& rows, Rows::Cell id) { return writer_.intern(text_of(rows, id)); }

  // Ids are serialised as host << 48 | pid << 24 | tid.
  static uint64_t pid_of(uint64_t global_id) { return global_id >> 24 & 0xffffff; }
  trace::TrackId process(uint64_t global_id);
  trace::TrackId thread(uint64_t global_id);

  void report(const trace::Diagnostic& diagnostic) { builder_.report(diagnostic); }
  void check(const Rows& rows, std::string_view table) { database_.check(rows, table, builder_); }
  void mark_as_read(std::string_view table) { read_tables_.emplace(table); }
  void finish();

 private:
  friend class EventTable;

  void load_strings();
  void load_names();

  const Database& database_;
  Builder& builder_;
  trace::Writer& writer_;
  trace::Nanos session_end_ = 0;
  StringTable strings_;
  std::unordered_map<int64_t, uint32_t> string_ids_;
  uint64_t missing_strings_ = 0;
  std::unordered_map<uint64_t, std::string> process_names_;
  std::unordered_map<uint64_t, std::pair<std::string, std::optional<int64_t>>> thread_names_;
  std::unordered_map<uint64_t, trace::TrackId> processes_;
  std::unordered_map<uint64_t, trace::TrackId> threads_;
  std::set<std::string> read_tables_;
};

// The rows of a table of events, in the order that they end. Rows that repeat another, have no time, or end
// before they start are counted and passed over.
class EventTable {
 public:
  // `source` is whose reports are touched if rows are left out. `required` are the columns besides `start`
  // without which the table means nothing.
  EventTable(Export& owner, std::string table, std::string source,
             std::initializer_list<const char*> required);
  EventTable(const EventTable&) = delete;
  EventTable& operator=(const EventTable&) = delete;

  Rows::Cell cell(std::string_view name) const { return rows_.cell(name); }
  const Rows& row() const { return rows_; }

  // A string of the writer lasts only until the next call.
  bool next();

  bool has_end() const { return !rows_.is_null(end_); }
  trace::Event event(trace::TrackId track, trace::StringId name) const {
    return {track, time_.start, time_.end, name};
  }

 private:
  bool is_sound();
  void count(const char* name, std::string_view what);

  Export& owner_;
  std::string table_;
  std::string source_;
  Rows rows_;
  Rows::Cell start_;
  Rows::Cell end_;
  trace::Interval time_ = trace::Interval::nothing();
  std::set<uint64_t> seen_at_this_time_;
  uint64_t done_ = 0;
  uint64_t total_ = 0;
};

void read_cuda(Export& from);
void read_nvtx(Export& from);
void read_os(Export& from);

}  // namespace timeloom::import::nsys
