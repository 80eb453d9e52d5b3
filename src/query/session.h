// SQL over a run: the tables of events, `tracks`, `frames`, and every report under its own name.
#pragma once

#include "query/spool.h"
#include "query/virtual_tables.h"

namespace timeloom::query {

class Session {
 public:
  // The warnings are about its files, and join the run's own in the table `warnings`.
  explicit Session(trace::Run& run, std::vector<std::string> warnings = {});
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  // Runs the statements, and gives the rows of the last one that has columns. They may make tables and views,
  // which last as long as the session. No file is touched. Throws Error.
  std::shared_ptr<const Spool> run(std::string_view sql);
  // From now on, statements that make or change anything are refused, and results end after `most_rows`.
  void restrict(size_t most_rows);
  // `tracks`, `frames`, `warnings` or a report, with the columns that SQL would see. Throws Error if there is
  // none.
  std::shared_ptr<const Spool> whole_table(const std::string& name, trace::Interval window = {});

  const Effort& effort() const { return effort_; }

 private:
  Statement prepare_next(std::string_view& sql);
  void load(const std::string& name, const Spool& rows);

  trace::Run& run_;
  std::vector<std::string> warnings_;
  Effort effort_;
  std::optional<size_t> most_rows_;
  Database database_ = temporary_database();
};

// For --schema: a row for each column of each table.
std::shared_ptr<const Spool> describe_tables();

}  // namespace timeloom::query
