#include "export/sqlite/placements.h"

#include <algorithm>
#include <cctype>

#include "base/format.h"
#include "base/text.h"
#include "trace/standard_types.h"

namespace timeloom::exports::sqlite {

using trace::ColumnKind;

enum class Placements::Fill : uint8_t {
  constant,
  column,
  // It is NULL where it is 0.
  sparse_column,
  real_column,
  bytes_column,
  start,
  end,
  name,
  text,
  track,
  tid,
  pid,
  device,
  context,
  green,
  stream,
  serial,
  is_sampled,
  color,
  end_tid,
  payload,
  direction,
  synchronization,
  memory,
  migration_cause
};

struct Placements::Cell {
  std::string declared;
  Fill fill = Fill::constant;
  std::optional<int64_t> constant;
  size_t column = 0;
  size_t second_column = 0;

  bool keeps(size_t place) const {
    return fill >= Fill::column && fill <= Fill::bytes_column && column == place;
  }
};

struct Placements::Placement {
  std::string table;
  std::vector<Cell> cells;
  // Those that hold the start, the end, the name, and each column of the type.
  std::vector<std::string> sources;
  std::unique_ptr<Insert> insert;
};

namespace {

// SQLite's limit is 2000.
constexpr size_t most_columns = 1900;
// A longer name of a range is only behind its id, since it would be there once for each instance.
constexpr size_t longest_text = 1024;

std::string identifier(std::string_view name) {
  std::string plain(name.substr(0, 200));
  std::ranges::replace_if(
      plain, [](char c) { return std::isalnum(static_cast<unsigned char>(c)) == 0; }, '_');
  return plain.empty() ? "_" : plain;
}

std::string own_table(const trace::Type& type, uint8_t flags) {
  std::string name = identifier(text("TIMELOOM_{}{}_{}",
                                     flags != 0                        ? "UNFINISHED_"
                                     : type.shape == trace::Shape::row ? "SUMMARY_"
                                                                       : "",
                                     type.source, type.has(trace::role::call_stack) ? "call" : type.name));
  for (char& c : name) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return name;
}

}  // namespace

Placements::Placements(Connection& connection, trace::Run& run, const std::vector<Place>& places)
    : connection_(connection),
      run_(run),
      places_(places),
      types_(connection.create_for_insert(
          "TIMELOOM_TYPES", "id*,source:T,name:T,domain:T,roles:T,flags,tableName:T,columns:T,definition")) {
  std::vector<Cell> cells;
  for (const std::string_view declared : split(nvtx_table().columns, ',')) {
    cells.push_back({std::string(declared.substr(0, declared.find('=')))});
  }
  create(nvtx_table().name, cells);
}

Placements::~Placements() = default;

Placements::Cell Placements::cell_of(std::string_view declared, const trace::Type& type, uint8_t flags) {
  using enum Fill;
  const std::string_view source = declared.substr(std::min(declared.find('='), declared.size() - 1) + 1);
  const bool is_required = declared.find('!') != std::string_view::npos;
  Cell cell = {std::string(declared.substr(0, declared.find('='))), constant, parse_integer(source)};
  if (is_required && !cell.constant) cell.constant = 0;
  const auto from_column = [&](Fill fill, std::string_view column_name,
                               std::optional<ColumnKind> kind = std::nullopt) {
    const std::optional<size_t> place = type.column(column_name);
    if (place && kind.value_or(type.columns[*place].kind) == type.columns[*place].kind) {
      std::tie(cell.fill, cell.column) = std::pair(fill, *place);
    }
    return cell;
  };
  if (!source.starts_with('$')) {
    return source.empty() ? cell
                          : from_column(is_required || source == "cpu" ? column : sparse_column, source);
  }

  static const std::map<std::string_view, Fill> words = {{"$start", start},
                                                         {"$end", end},
                                                         {"$name", name},
                                                         {"$text", text},
                                                         {"$tid", tid},
                                                         {"$pid", pid},
                                                         {"$device", device},
                                                         {"$context", context},
                                                         {"$green", green},
                                                         {"$stream", stream},
                                                         {"$serial", serial},
                                                         {"$direction", direction},
                                                         {"$synchronization", synchronization}};
  const bool has_no_end = type.shape != trace::Shape::span || (flags & trace::unfinished) != 0;
  if (const auto word = words.find(source); word != words.end()) {
    cell.fill = word->second == end && has_no_end && !is_required ? constant : word->second;
  }
  if (source == "$style") {
    cell.constant = type.has(trace::role::mark)                                     ? 34
                    : type.attributes.get("style") == trace::range_style::start_end ? 60
                                                                                    : 59;
  }
  if (source == "$driver") cell.constant = type.name == "driver call" ? 1 : 0;
  if (source == "$domain") {
    const std::pair key(type.attributes.get("domain"), type.attributes.get("domain_id"));
    cell.constant = key.first.empty() && key.second.empty()
                        ? 0
                        : domains_.try_emplace(key, domains_.size() + 1).first->second;
  }
  if (source == "$color") return from_column(color, "color");
  if (source == "$is_sampled") return from_column(is_sampled, "weight");
  if (source == "$end_tid") return from_column(end_tid, "end_thread", ColumnKind::track);
  if (source.ends_with("_memory")) return from_column(memory, source.substr(1), ColumnKind::string);
  if (source == "$migration_cause") return from_column(migration_cause, source.substr(1), ColumnKind::string);
  const std::optional<size_t> payload_kind = type.column("payload_kind");
  if ((source == "$natural" || source == "$integer" || source == "$real") && payload_kind &&
      type.column("payload")) {
    cell.second_column = *payload_kind;
    cell.constant = source == "$natural" ? 1 : source == "$integer" ? 2 : 3;
    return from_column(payload, "payload");
  }
  return cell;
}

// Adds a cell for all that those of the table do not hold exactly.
void Placements::complete(Placement& placement, const trace::Type& type, const std::string& prefix) const {
  std::set<std::string> taken = {"timeloom_type", "timeloom_track"};
  for (const Cell& cell : placement.cells) taken.insert(lower_case(column_name(cell.declared)));
  const auto require = [&](const auto& is_it, std::string_view name, const char* kind, Cell cell) {
    const auto found = std::ranges::find_if(placement.cells, is_it);
    std::string unique = found != placement.cells.end() ? std::string(column_name(found->declared))
                                                        : prefix + identifier(name);
    if (found == placement.cells.end()) {
      while (!taken.insert(lower_case(unique)).second) unique += '_';
      cell.declared = unique + kind;
      placement.cells.push_back(std::move(cell));
    }
    placement.sources.push_back(std::move(unique));
  };
  for (const auto& [fill, name] :
       {std::pair(Fill::start, "start"), {Fill::end, "end"}, {Fill::name, "nameId"}}) {
    if (fill == Fill::end && type.shape != trace::Shape::span) {
      placement.sources.emplace_back();
    } else {
      require([wanted = fill](const Cell& cell) { return cell.fill == wanted; }, name, "", {"", fill});
    }
  }
  for (size_t i = 0; i < type.columns.size(); ++i) {
    const trace::Column& column = type.columns[i];
    const bool is_real = column.kind == ColumnKind::real;
    const bool is_bytes = column.kind == ColumnKind::string && column.name == "histogram";
    const Fill fill = is_real ? Fill::real_column : is_bytes ? Fill::bytes_column : Fill::column;
    const bool is_id = column.kind >= ColumnKind::string && !is_bytes;
    require([&](const Cell& cell) { return cell.keeps(i) && !is_real; },
            is_id ? column.name + "Id" : column.name, ":B", {"", fill, {}, i});
  }
}

void Placements::create(const std::string& table, const std::vector<Cell>& cells) {
  const auto [known, is_new] = tables_.try_emplace(table);
  std::vector<std::string> added;
  for (const Cell& cell : cells) {
    if (known->second.insert(lower_case(column_name(cell.declared))).second) added.push_back(cell.declared);
  }
  if (is_new) return connection_.create(table, join(added, ","));
  for (const std::string& column : added) {
    connection_.run(text("ALTER TABLE {} ADD \"{}\"", table, column_name(column)));
  }
}

Placements::Placement& Placements::placement(trace::TypeId id, uint8_t flags) {
  std::unique_ptr<Placement>& found = placements_[{id, flags}];
  if (found) return *found;
  const trace::Type& type = run_.type(id);
  const auto has_room = [&](const std::string& table) {
    const auto known = tables_.find(table);
    return known == tables_.end() || known->second.size() + type.columns.size() < most_columns;
  };
  found = std::make_unique<Placement>();
  const NsysTable* table = nsys_table_of(type);
  if (table != nullptr && (flags == 0 || table == &nvtx_table()) && has_room(table->name)) {
    found->table = table->name;
    for (const std::string_view declared : split(table->columns, ',')) {
      found->cells.push_back(cell_of(declared, type, flags));
    }
    complete(*found, type, "timeloom_");
  } else {
    for (found->table = own_table(type, flags); !has_room(found->table);) found->table += '_';
    found->cells = {{"start", Fill::start}, {"end", Fill::end}, {"globalTid", Fill::tid}};
    complete(*found, type, "");
  }
  const auto serial = static_cast<int64_t>(placements_.size());
  found->cells.insert(found->cells.end(),
                      {{"timeloom_type", Fill::constant, serial}, {"timeloom_track", Fill::track}});
  create(found->table, found->cells);
  std::erase_if(found->cells, [](const Cell& cell) { return cell.fill == Fill::constant && !cell.constant; });
  std::vector<std::string> columns(found->cells.size());
  std::ranges::transform(found->cells, columns.begin(), &Cell::declared);
  found->insert = std::make_unique<Insert>(connection_, found->table, join(columns, ","));
  types_({serial, type.source, type.name, type.attributes.get("domain"), join(type.roles, ","),
          int64_t{flags}, found->table, join(found->sources, ","), int64_t{number(id)}});
  return *found;
}

Value Placements::code_of(trace::StringId name, const char* (*name_of)(uint64_t)) {
  constexpr uint64_t most_codes = 14;
  for (uint64_t code = 0; code < most_codes; ++code) {
    if (run_.names()[name] == name_of(code)) return static_cast<int64_t>(code);
  }
  return name == trace::StringId::empty && name_of != trace::copy_kind &&
                 name_of != trace::synchronization_kind
             ? Value()
             : Value(0L);
}

Value Placements::value_of(const Cell& cell, const trace::Event& event,
                           const std::vector<trace::Field>& fields, size_t row) {
  const Place& place = places_[number(event.track)];
  const uint64_t bits = cell.column < fields.size() ? fields[cell.column][row] : 0;
  const auto value = static_cast<int64_t>(bits);
  const trace::StringId string{static_cast<uint32_t>(bits)};
  // clang-format off
  switch (cell.fill) {
    case Fill::constant: return sqlite::value_of(cell.constant);
    case Fill::column: return value;
    case Fill::sparse_column: return value != 0 ? value : Value();
    case Fill::real_column: return std::bit_cast<double>(bits);
    case Fill::bytes_column: return Bytes{run_.names()[*not_text_.insert(string).first]};
    case Fill::start: return event.start;
    case Fill::end: return event.end;
    case Fill::name: return int64_t{number(event.name)};
    case Fill::text: return run_.names()[event.name].size() <= longest_text ? run_.names()[event.name] : Value();
    case Fill::track: return int64_t{number(event.track)};
    case Fill::tid: return place.global_tid;
    case Fill::pid: return place.global_pid;
    case Fill::device: return place.device;
    case Fill::context: return place.context;
    case Fill::green: return sqlite::value_of(place.green_context);
    case Fill::stream: return place.stream;
    case Fill::serial: return ++serial_;
    case Fill::is_sampled: return value != 0 ? 1L : 0L;
    case Fill::color: return value != 0 ? Value(value & UINT32_MAX) : Value();
    case Fill::end_tid: return value != 0 ? places_[bits].global_tid : Value();
    case Fill::direction: return code_of(event.name, trace::copy_kind);
    case Fill::synchronization: return code_of(event.name, trace::synchronization_kind);
    case Fill::memory: return code_of(string, trace::memory_kind);
    case Fill::migration_cause: return code_of(string, trace::migration_cause);
    default: break;
  }
  // clang-format on
  if (fields[cell.second_column].integer(row) != cell.constant) return {};
  return cell.constant == static_cast<int64_t>(trace::PayloadKind::real) ? std::bit_cast<double>(bits)
                                                                         : Value(value);
}

// The schema has a row for the making of each domain in each process.
void Placements::name_domain(const trace::Type& type, trace::TrackId track) {
  constexpr int64_t domain_created = 75;
  const std::string_view name = type.attributes.get("domain");
  const auto id = domains_.find({name, type.attributes.get("domain_id")});
  const Place& place = places_[number(track)];
  if (name.empty() || id == domains_.end() || !named_domains_.emplace(place.global_pid, id->second).second) {
    return;
  }
  Insert(connection_, nvtx_table().name,
         "start,eventType,text,globalTid,domainId")({0L, domain_created, name, place.global_tid, id->second});
}

void Placements::add(trace::Batch& batch) {
  std::vector<trace::Field> fields(batch.type().columns.size());
  for (size_t i = 0; i < fields.size(); ++i) fields[i] = batch.field(i);
  Placement* current = nullptr;
  trace::Event last;
  for (size_t row = 0; const trace::Event& event : batch.events()) {
    if (current == nullptr || event.flags != last.flags) current = &placement(batch.type_id(), event.flags);
    if (event.track != last.track) name_domain(batch.type(), event.track);
    last = event;
    for (const Cell& cell : current->cells) current->insert->put(value_of(cell, event, fields, row));
    ++row;
  }
}

std::set<std::string> Placements::tables_with(const char* role) const {
  std::set<std::string> tables;
  for (const auto& [key, placement] : placements_) {
    if (run_.type(key.first).has(role) && key.second == 0) tables.insert(placement->table);
  }
  return tables;
}

}  // namespace timeloom::exports::sqlite
