#include <algorithm>

#include "base/console.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/reading.h"
#include "query/session.h"
#include "report/stats.h"
#include "trace/diagnostic.h"

namespace timeloom::cli {
namespace {

constexpr std::string_view help_start =
    R"(Runs SQLite's SQL straight over a trace. FILE is anything that `timeloom stats` reads. With - as the SQL, that is
read from the standard input. Times are nanoseconds.

Usage: timeloom query [flags] FILE... 'SQL'
       timeloom query --schema

Flags:
)";

constexpr std::string_view examples = R"(
Examples:
  timeloom query run.tloom 'SELECT name, count(*), sum(duration) FROM kernels GROUP BY 1 ORDER BY 3 DESC LIMIT 5'
  timeloom query run.tloom "SELECT * FROM calls WHERE duration > 1e6 AND start BETWEEN 2e9 AND 3e9"
  timeloom query -f csv trace.json.gz 'SELECT * FROM gpu_time_sum'
)";

std::string read_standard_input() {
  std::string sql = read_file("/dev/stdin").value_or("");
  return sql.starts_with("\xef\xbb\xbf") ? sql.substr(3) : sql;
}

}  // namespace

int run_query(const Words& words) {
  report::StatsOptions options;
  bool wants_schema = false;
  bool wants_effort = false;
  bool is_quiet = false;
  std::vector<Flag> flags = table_flags(options);
  flags.push_back(boolean_flag("schema", 0, "Describe the tables and their columns.", wants_schema));
  flags.push_back(
      boolean_flag("effort", 0, "Say how much of the trace the query has decoded.", wants_effort));
  flags.push_back(boolean_flag("quiet", 'q', "No notices or progress. Warnings still show.", is_quiet));
  // SQL that starts with a comment would read as a flag.
  Words given = words;
  for (std::string& word : given) {
    if (word.starts_with("--") && word.find('\n') != std::string::npos) word.insert(0, " ");
  }
  Words files = parse_or_help(given, flags, false, help_start, examples);
  console::set_quiet(is_quiet);
  if (wants_schema) {
    report::print_alone(options, "schema", [] { return query::table_of(query::describe_tables()); });
    return 0;
  }
  if (files.size() < 2 || (files.back() != "-" && exists(files.back()))) {
    throw wrong_call(
        "give a file and then the SQL, in quotes: `timeloom query run.tloom 'SELECT count(*) FROM events'`.");
  }
  const std::string sql = files.back() == "-" ? read_standard_input() : files.back();
  files.pop_back();
  if (trim(sql).empty()) throw wrong_call("the SQL is empty. `timeloom query --help` has examples.");
  std::ranges::replace(options.outputs, std::string("."), import::base_of(files[0]));

  import::OpenedRun opened = open_files(files);
  query::Session session(opened.run, opened.warnings);
  report::print_alone(options, "query", [&] { return query::table_of(session.run(sql)); });
  if (wants_effort) {
    console::notice(text("Decoded {}, with {} of {}.", count_of(session.effort().blocks, "block"),
                         group_digits(std::to_string(session.effort().events)),
                         count_of(opened.run.count([](const trace::Type&) { return true; }), "event")));
  }
  for (const trace::Diagnostic& found : read_warnings(opened.run)) say(found);
  return 0;
}

}  // namespace timeloom::cli
