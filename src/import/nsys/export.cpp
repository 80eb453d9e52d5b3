#include "import/nsys/export.h"

#include "base/console.h"
#include "base/format.h"
#include "base/text.h"

namespace timeloom::import::nsys {
namespace {

constexpr uint64_t tid_mask = 0xffffff;

bool is_time(std::optional<int64_t> value) {
  return value && *value >= -trace::time_limit && *value <= trace::time_limit;
}

}  // namespace

Export::Export(const Database& database, Builder& builder)
    : database_(database), builder_(builder), writer_(builder.writer()) {
  load_strings();
  load_names();
  Rows details = database.select("ANALYSIS_DETAILS");
  if (details.next()) {
    session_end_ = std::clamp<int64_t>(details.integer(details.cell("duration")), 0, trace::time_limit);
  }
}

void Export::load_strings() {
  Rows rows = database_.select("StringIds");
  const Rows::Cell id = rows.cell("id");
  const Rows::Cell value = rows.cell("value");
  while (rows.next()) string_ids_[rows.integer(id)] = strings_.intern(rows.text(value));
  check(rows, "StringIds");
}

void Export::load_names() {
  for (Rows rows = database_.select("PROCESSES"); rows.next();) {
    process_names_[rows.natural(rows.cell("globalPid")) & ~tid_mask] = rows.text(rows.cell("name"));
  }
  Rows rows = database_.select("ThreadNames");
  const Rows::Cell thread_id = rows.cell("globalTid");
  const Rows::Cell name = rows.cell("nameId");
  const Rows::Cell priority = rows.cell("priority");
  while (rows.next()) {
    thread_names_[rows.natural(thread_id)] = {std::string(text_of(rows, name)), rows.exact(priority)};
  }
}

std::string_view Export::text_of(const Rows& rows, Rows::Cell id) {
  if (rows.is_null(id)) return {};
  const auto found = string_ids_.find(rows.integer(id));
  if (found != string_ids_.end()) return strings_[found->second];
  ++missing_strings_;
  return trace::SegmentNames::lost;
}

trace::TrackId Export::process(uint64_t global_id) {
  const auto [found, is_new] = processes_.try_emplace(global_id & ~tid_mask);
  if (is_new) {
    trace::Track track{trace::track_kind::process, process_names_[found->first], host()};
    track.attributes.set("pid", static_cast<int64_t>(pid_of(global_id)));
    found->second = writer_.add_track(std::move(track));
  }
  return found->second;
}

trace::TrackId Export::thread(uint64_t global_id) {
  const auto [found, is_new] = threads_.try_emplace(global_id);
  if (is_new) {
    const auto& [name, priority] = thread_names_[global_id];
    trace::Track track{trace::track_kind::thread, name, process(global_id)};
    track.attributes.set("tid", static_cast<int64_t>(global_id & tid_mask));
    if (priority) track.attributes.set("priority", *priority);
    found->second = writer_.add_track(std::move(track));
  }
  return found->second;
}

void Export::finish() {
  database_.skip_other_tables(builder_, read_tables_);
  if (missing_strings_ > 0) {
    report({"name_missing",
            text("Names that the table StringIds lacks, shown as {}: {{count}}. Export the file again, with "
                 "all tables.",
                 trace::SegmentNames::lost),
            trace::all_sources, true, missing_strings_});
  }
  builder_.keep_times(session_end_);
}

EventTable::EventTable(Export& owner, std::string table, std::string source,
                       std::initializer_list<const char*> required)
    : owner_(owner),
      table_(std::move(table)),
      source_(std::move(source)),
      rows_(owner.database().select(table_, "LIMIT 0")) {
  owner.mark_as_read(table_);
  if (!owner.database().has(table_) || !rows_.failure().empty()) return;
  const bool is_stamped = !cell("start") && cell("timestamp");
  std::vector<std::string> missing;
  if (!is_stamped && !cell("start")) missing.emplace_back("start");
  for (const char* name : required) {
    if (!cell(name)) missing.emplace_back(name);
  }
  total_ = static_cast<uint64_t>(owner.database().number("SELECT count(*) FROM " + quoted_name(table_)));
  if (!missing.empty()) {
    owner.report(
        {"column_missing",
         text("Rows of {} that are left out because it has no column {}: {{count}}. Export the file again, "
              "with all columns.",
              table_, join(missing, ", ")),
         source_, true, total_});
    return;
  }
  const std::string start = is_stamped ? "timestamp" : "start";
  // Sorting reads the whole table before it gives a row. From a damaged one, an unsorted start is better than
  // nothing.
  Rows trial = owner.database().query(text("SELECT max({}) FROM {} NOT INDEXED", start, quoted_name(table_)));
  trial.next();
  const std::string order = cell("end") ? text("ORDER BY \"end\", {} DESC", start) : "ORDER BY " + start;
  rows_ = owner.database().select(table_, trial.failure().empty() ? order : "");
  start_ = cell(start);
  end_ = cell("end");
}

void EventTable::count(const char* name, std::string_view what) {
  owner_.report({name, text("Rows of {} that {} and are left out: {{count}}.", table_, what), source_});
}

bool EventTable::is_sound() {
  const std::optional<int64_t> start = rows_.exact(start_);
  const std::optional<int64_t> end = has_end() ? rows_.exact(end_) : start;
  if (!start || !end || !is_time(start) || !is_time(end) || (has_end() && *start == 0 && *end == 0)) {
    count("untimed_records", "have no time");
    return false;
  }
  if (*end < *start) {
    count("reversed_records", "end before they start");
    return false;
  }
  if (time_ != trace::Interval{*start, *end}) seen_at_this_time_.clear();
  time_ = {*start, *end};
  if (!seen_at_this_time_.insert(rows_.hash()).second) {
    count("duplicate_records", "repeat another");
    return false;
  }
  owner_.session_end_ = std::max(owner_.session_end_, *end);
  return true;
}

bool EventTable::next() {
  owner_.builder_.between_events();
  while (rows_.next()) {
    if (++done_ % 4096 == 0) console::progress("Importing " + table_, done_, std::max(total_, done_));
    if (is_sound()) return true;
  }
  owner_.check(rows_, table_);
  return false;
}

}  // namespace timeloom::import::nsys
