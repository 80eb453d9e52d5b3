#include "query/session.h"

#include <algorithm>

#include "base/console.h"
#include "base/format.h"
#include "base/text.h"
#include "report/registry.h"
#include "report/stack_totals.h"
#include "report/tables/tables.h"
#include "trace/diagnostic.h"

namespace timeloom::query {
namespace {

using report::Cell;
using trace::TrackId;

constexpr std::string_view track_columns = "id,kind,name,parent,pid,tid,attributes";
constexpr std::string_view warning_columns = "name,count,message";
constexpr std::string_view frame_columns = "id,caller,function,module,file,line,is_python,in_kernel";

std::shared_ptr<Spool> spool_of(std::string_view columns) {
  const std::vector<std::string_view> names = split(columns, ',');
  return std::make_shared<Spool>(std::vector<std::string>(names.begin(), names.end()));
}

std::shared_ptr<Spool> list_tracks(const trace::Run& run) {
  std::shared_ptr<Spool> rows = spool_of(track_columns);
  for (uint32_t id = 1; id < run.tracks().size(); ++id) {
    const trace::Track& track = run.tracks()[id];
    rows->add({id, track.kind, track.name,
               report::cell_if(track.parent != TrackId::none, number(track.parent)),
               run.track(run.process_of(TrackId{id})).attributes.integer("pid"), run.tid(TrackId{id}),
               report::attributes_json(track.attributes)});
  }
  return rows;
}

// Frames are met as the blocks that have stacks are read.
std::shared_ptr<Spool> list_frames(trace::Run& run) {
  run.scan(
      [](const trace::Type& type) {
        return std::ranges::count(type.columns, trace::ColumnKind::stack, &trace::Column::kind) > 0;
      },
      {}, [](trace::Batch&) {});
  std::shared_ptr<Spool> rows = spool_of(frame_columns);
  const trace::Names& names = run.names();
  for (uint32_t id = 1; id < names.frame_count(); ++id) {
    const trace::Frame& frame = names[trace::StackId{id}];
    rows->add({id, report::cell_if(frame.caller != trace::StackId::none, number(frame.caller)),
               report::function_of(names, frame), names[frame.module], names[frame.file],
               report::cell_if(frame.line != 0, frame.line),
               (frame.flags & trace::Frame::python) != 0 ? 1 : 0,
               (frame.flags & trace::Frame::in_kernel) != 0 ? 1 : 0});
  }
  return rows;
}

std::shared_ptr<Spool> list_warnings(trace::Run& run, std::span<const std::string> of_files) {
  std::shared_ptr<Spool> rows = spool_of(warning_columns);
  for (const std::string& message : of_files) rows->add({"files", 1, message});
  for (const trace::Diagnostic& found : read_warnings(run)) {
    rows->add({found.name, found.count, found.text()});
  }
  return rows;
}

std::shared_ptr<Spool> run_report(trace::Run& run, const report::Request& request, trace::Interval window) {
  const report::Selection selection = {window};
  const report::Settings settings;
  report::Query query(run, selection, settings, request.arguments, request.report->subject.reads);
  const report::Table table = request.report->make(query);
  std::vector<std::string> names(table.columns.size());
  std::ranges::transform(table.columns, names.begin(),
                         [](const report::Column& column) { return header_of(column, {}); });
  auto rows = std::make_shared<Spool>(std::move(names));
  table.rows([&rows](const report::Row& row) { rows->add(row); });
  for (const std::string& notice : query.notices()) console::notice(notice);
  return rows;
}

std::string quoted(std::string_view name) {
  std::string out = "\"";
  for (const char c : name) out.append(c == '"' ? 2 : 1, c);
  return out + '"';
}

std::vector<std::string> table_names() {
  std::vector<std::string> names = {"tracks", "frames", "warnings"};
  for (const EventTable& table : event_tables()) names.emplace_back(table.name);
  for (const report::Report& report : report::all_reports()) names.emplace_back(report.name);
  return names;
}

Cell cell_of(sqlite3_stmt* statement, int column) {
  const int type = sqlite3_column_type(statement, column);
  if (type == SQLITE_INTEGER) return sqlite3_column_int64(statement, column);
  if (type == SQLITE_FLOAT) return sqlite3_column_double(statement, column);
  if (type == SQLITE_NULL) return {};
  const auto* bytes = reinterpret_cast<const char*>(sqlite3_column_text(statement, column));
  return std::string_view(bytes, static_cast<size_t>(sqlite3_column_bytes(statement, column)));
}

void give_stack_text(sqlite3_context* result, int /*count*/, sqlite3_value** arguments) {
  const trace::Names& names = static_cast<trace::Run*>(sqlite3_user_data(result))->names();
  const int64_t id = sqlite3_value_int64(arguments[0]);
  if (id <= 0 || static_cast<size_t>(id) >= names.frame_count()) return;
  const std::string text = report::stack_text(names, trace::StackId{static_cast<uint32_t>(id)});
  sqlite3_result_text64(result, text.data(), text.size(), SQLITE_TRANSIENT, SQLITE_UTF8);
}

}  // namespace

Session::Session(trace::Run& run, std::vector<std::string> warnings)
    : run_(run), warnings_(std::move(warnings)) {
  sqlite3* database = database_.get();
  add_virtual_tables(database, run, effort_);
  sqlite3_create_function(database, "stack_text", 1, SQLITE_UTF8, &run, give_stack_text, nullptr, nullptr);
  // VACUUM INTO attaches too. A misspelt name in quotes is a mistake, and not a string.
  sqlite3_limit(database, SQLITE_LIMIT_ATTACHED, 0);
  sqlite3_db_config(database, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
  sqlite3_db_config(database, SQLITE_DBCONFIG_DQS_DML, 0, nullptr);
  sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, 0, nullptr);
  sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0, nullptr);
}

void Session::restrict(size_t most_rows) {
  constexpr int longest_value = 16 << 20;
  constexpr int steps_between_checks = 20'000;
  most_rows_ = most_rows;
  sqlite3_limit(database_.get(), SQLITE_LIMIT_LENGTH, longest_value);
  // A pragma acts as it is prepared, and some act on the whole process.
  const auto refuse_pragmas = [](void*, int action, const char*, const char*, const char*, const char*) {
    return action == SQLITE_PRAGMA || action == SQLITE_ATTACH ? SQLITE_DENY : SQLITE_OK;
  };
  sqlite3_set_authorizer(database_.get(), refuse_pragmas, nullptr);
  const auto is_cancelled = [](void* run) {
    try {
      static_cast<trace::Run*>(run)->check();
      return 0;
    } catch (const Error&) {
      return 1;
    }
  };
  sqlite3_progress_handler(database_.get(), steps_between_checks, is_cancelled, &run_);
}

std::shared_ptr<const Spool> Session::whole_table(const std::string& name, trace::Interval window) {
  const std::string lower = lower_case(name);
  if (lower == "tracks") return list_tracks(run_);
  if (lower == "frames") return list_frames(run_);
  if (lower == "warnings") return list_warnings(run_, warnings_);
  const std::string base = lower.substr(0, lower.find(':'));
  const auto is_it = [&base](const report::Report& report) {
    return base == report.name || (report.old_name != nullptr && base == report.old_name);
  };
  if (std::ranges::any_of(report::all_reports(), is_it)) {
    return run_report(run_, report::parse_request(name), window);
  }
  const bool is_of_nsys =
      lower.starts_with("cupti_") || lower == "nvtx_events" || lower == "stringids" || lower == "osrt_api";
  throw wrong_call(
      text("there is no table \"{}\".{} `timeloom query --schema` lists the tables.", name,
           is_of_nsys ? " For the tables of Nsight Systems, run the query on `timeloom export -t sqlite`."
                      : suggestion(lower, table_names())));
}

void Session::load(const std::string& name, const Spool& rows) {
  std::vector<std::string> columns = rows.names();
  for (std::string& column : columns) {
    column = quoted(column).append(column == "id" ? " INTEGER PRIMARY KEY" : "");
  }
  run_sql(database_.get(), text("CREATE TABLE {} ({})", quoted(name), join(columns, ",")));
  run_sql(database_.get(), "SAVEPOINT loading");
  const Statement insert =
      prepare(database_.get(), text("INSERT INTO {} VALUES ({})", quoted(name),
                                    join(std::vector<std::string>(columns.size(), "?"), ",")));
  for (size_t page = 0; page < rows.page_count(); ++page) {
    rows.read_page(page, [statement = insert.get()](const report::Row& row) {
      sqlite3_clear_bindings(statement);
      for (int place = 0; const Cell& cell : row) {
        ++place;
        if (const auto* integer = std::get_if<int64_t>(&cell.value())) {
          sqlite3_bind_int64(statement, place, *integer);
        }
        if (const auto* real = std::get_if<double>(&cell.value())) {
          sqlite3_bind_double(statement, place, *real);
        }
        if (const auto* bytes = std::get_if<std::string_view>(&cell.value())) {
          sqlite3_bind_text64(statement, place, bytes->data(), bytes->size(), SQLITE_STATIC, SQLITE_UTF8);
        }
      }
      step(statement);
    });
  }
  run_sql(database_.get(), "RELEASE loading");
}

// Tables other than those of events are made when a statement first names them.
Statement Session::prepare_next(std::string_view& sql) {
  constexpr std::string_view missing = "no such table: ";
  while (true) {
    sqlite3_stmt* statement = nullptr;
    const char* rest = nullptr;
    if (sqlite3_prepare_v2(database_.get(), sql.data(), static_cast<int>(sql.size()), &statement, &rest) ==
        SQLITE_OK) {
      sql.remove_prefix(rest != sql.data() ? static_cast<size_t>(rest - sql.data()) : sql.size());
      return Statement(statement);
    }
    std::string message = sqlite3_errmsg(database_.get());
    if (!message.starts_with(missing)) {
      throw wrong_call(text("the query cannot be run: {}. {}", message,
                            message.starts_with("no such function")
                                ? "There are SQLite's functions, and stack_text()."
                                : "`timeloom query --schema` lists the tables and their columns."));
    }
    message.erase(0, missing.size() + (message.substr(missing.size()).starts_with("main.") ? 5 : 0));
    load(message, *whole_table(message));
  }
}

std::shared_ptr<const Spool> Session::run(std::string_view sql) {
  std::shared_ptr<Spool> result;
  while (!trim(sql).empty()) {
    const Statement statement = prepare_next(sql);
    if (!statement) continue;
    if (most_rows_ && sqlite3_stmt_readonly(statement.get()) == 0) {
      throw wrong_call("SQL may only read here. Name a part of a query with WITH, or use `timeloom query`.");
    }
    std::vector<std::string> names(static_cast<size_t>(sqlite3_column_count(statement.get())));
    for (int column = 0; std::string & name : names) name = sqlite3_column_name(statement.get(), column++);
    report::Row row(names.size());
    if (!names.empty()) result = std::make_shared<Spool>(std::move(names));
    try {
      for (size_t left = most_rows_.value_or(SIZE_MAX); left > 0 && step(statement.get()) && result; --left) {
        for (int column = 0; Cell & cell : row) cell = cell_of(statement.get(), column++);
        result->add(row);
      }
    } catch (const Error& error) {
      throw Error(text("the query failed: {}.", error.what()));
    }
  }
  return result ? result : std::make_shared<Spool>(std::vector<std::string>());
}

std::shared_ptr<const Spool> describe_tables() {
  std::shared_ptr<Spool> rows = spool_of("Table,Column,Type,Meaning");
  for (const EventTable& table : event_tables()) {
    rows->add({table.name, {}, {}, table.meaning});
    for (const TableColumn& column : table.columns) {
      rows->add({table.name, column.name, sql_type(column.kind), column.meaning});
    }
  }
  for (const auto& [table, columns, meaning] :
       {std::tuple("tracks", track_columns,
                   "Hosts, processes, threads, GPUs and streams. The attributes are JSON"),
        {"frames", frame_columns,
         "A stack is its innermost frame. stack_text(id) gives all of it, from the outside in"},
        {"warnings", warning_columns, "What the trace has lost. The report diagnostics has more"}}) {
    rows->add({table, {}, {}, meaning});
    for (const std::string_view column : split(columns, ',')) {
      static const std::set<std::string_view> texts = {"kind",   "name", "attributes", "function",
                                                       "module", "file", "message"};
      rows->add({table, column, sql_type(texts.contains(column) ? ValueKind::text : ValueKind::integer), ""});
    }
  }
  rows->add(
      {"nvtx_sum, ...", {}, {}, "Each report is a table too. `timeloom stats --help-reports` lists them"});
  return rows;
}

}  // namespace timeloom::query
