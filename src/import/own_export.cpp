// Timeloom's own SQLite export. Its table TIMELOOM_TYPES says where each column of each type was put, so
// nothing has to be worked out from the schema of Nsight Systems.
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "import/database.h"
#include "import/formats.h"
#include "trace/definitions.h"
#include "trace/name_copier.h"

namespace timeloom::import {
namespace {

using trace::ColumnKind;
using trace::TrackId;

class OwnExport {
 public:
  OwnExport(const Database& database, Builder& builder)
      : database_(database), builder_(builder), writer_(builder.writer()), copier_(names_, writer_) {}

  void read() {
    read_definitions();
    read_names();
    std::map<std::string, std::map<int64_t, Placement>> tables;
    for (Rows rows = database_.select("TIMELOOM_TYPES"); rows.next();) {
      const auto type =
          types_.find(trace::TypeId{static_cast<uint32_t>(rows.natural(rows.cell("definition")))});
      if (type == types_.end()) continue;
      tables[std::string(rows.text(rows.cell("tableName")))][rows.integer(rows.cell("id"))] = {
          type->second, static_cast<uint8_t>(rows.natural(rows.cell("flags"))),
          std::string(rows.text(rows.cell("columns")))};
    }
    for (auto& [table, placements] : tables) read_table(table, placements);
  }

 private:
  struct Placement {
    trace::TypeId type{};
    uint8_t flags = 0;
    // Those of the start, the end, the name, and then the type's own.
    std::string columns;
    std::vector<Rows::Cell> cells;
  };

  TrackId track(uint64_t id) const {
    const auto found = tracks_.find(TrackId{static_cast<uint32_t>(id)});
    return found != tracks_.end() ? found->second : TrackId::none;
  }

  void read_definitions() {
    Rows rows = database_.select("TIMELOOM_DEFINITIONS");
    trace::Definitions all;
    try {
      if (rows.next()) all = trace::read_definitions(rows.text(rows.cell("data")));
    } catch (const Error&) {
      all = {};
    }
    if (!all.run) {
      throw Error(
          text("{} has a table TIMELOOM_DEFINITIONS that is empty or damaged. Export it again, or drop the "
               "table TIMELOOM_TYPES to read what Nsight Systems would have.",
               builder_.name()));
    }
    builder_.run() = *all.run;
    for (const auto& [id, type] : all.types) types_[id] = writer_.declare(type);
    for (const auto& [id, defined] : all.tracks) tracks_[id] = writer_.add_track({});
    for (auto& [id, defined] : all.tracks) {
      for (TrackId* other : {&defined.parent, &defined.owner}) *other = track(number(*other));
      defined.clock = TrackId::none;
      if (defined.kind == trace::track_kind::host) builder_.tracks().adopt_host(tracks_[id]);
      writer_.edit_track(tracks_[id]) = std::move(defined);
    }
  }

  void read_names() {
    Rows strings = database_.select("StringIds");
    const Rows::Cell id = strings.cell("id"), value = strings.cell("value");
    while (strings.next()) strings_[strings.natural(id)] = names_.intern(strings.text(value));
    database_.check(strings, "StringIds", builder_);
    Rows rows = database_.query(database_.has("TIMELOOM_FRAMES")
                                    ? "SELECT id, callerId, functionId, moduleId, fileId, line, address, "
                                      "flags FROM TIMELOOM_FRAMES ORDER BY id"
                                    : "SELECT 1 WHERE 0");
    while (rows.next()) {
      const trace::Frame frame = {stacks_[rows.natural({1})],
                                  strings_[rows.natural({2})],
                                  strings_[rows.natural({3})],
                                  strings_[rows.natural({4})],
                                  static_cast<uint32_t>(rows.natural({5})),
                                  rows.natural({6}),
                                  static_cast<uint32_t>(rows.natural({7}))};
      stacks_[rows.natural({0})] = names_.intern(frame);
    }
    database_.check(rows, "TIMELOOM_FRAMES", builder_);
  }

  uint64_t value_of(const Rows& row, Rows::Cell cell, ColumnKind kind) {
    if (kind == ColumnKind::real) return std::bit_cast<uint64_t>(row.is_null(cell) ? NAN : row.real(cell));
    if (kind == ColumnKind::string && row.is_bytes(cell)) return number(writer_.intern(row.text(cell)));
    const uint64_t value = row.natural(cell);
    if (kind == ColumnKind::string) return number(copier_(strings_[value]));
    if (kind == ColumnKind::stack) return number(copier_(stacks_[value]));
    return kind == ColumnKind::track ? number(track(value)) : value;
  }

  void read_table(const std::string& table, std::map<int64_t, Placement>& placements) {
    Rows rows = database_.select(table);
    for (auto& [id, placement] : placements) {
      for (const std::string_view name : split(placement.columns, ',')) {
        placement.cells.push_back(rows.cell(name));
      }
      placement.cells.resize(3 + writer_.type(placement.type).columns.size());
    }
    const Rows::Cell type_cell = rows.cell("timeloom_type"), track_cell = rows.cell("timeloom_track");
    std::vector<uint64_t> values;
    while (rows.next()) {
      const auto found = placements.find(rows.integer(type_cell));
      if (found == placements.end()) continue;
      builder_.between_events();
      const auto& [type, flags, columns, cells] = found->second;
      const trace::Nanos start = std::clamp(rows.integer(cells[0]), -trace::time_limit, trace::time_limit);
      const trace::Event event = {
          track(rows.natural(track_cell)), start,
          std::clamp(rows.exact(cells[1]).value_or(start), start, trace::time_limit),
          trace::StringId{static_cast<uint32_t>(value_of(rows, cells[2], ColumnKind::string))}, flags};
      values.clear();
      for (const trace::Column& column : writer_.type(type).columns) {
        values.push_back(value_of(rows, cells[3 + values.size()], column.kind));
      }
      event.track != TrackId::none ? writer_.add(type, event, values.data())
                                   : builder_.skip("Rows with no track");
      builder_.keep_times(event.end);
    }
    database_.check(rows, table, builder_);
  }

  const Database& database_;
  Builder& builder_;
  trace::Writer& writer_;
  trace::Names names_;
  trace::NameCopier copier_;
  std::map<trace::TypeId, trace::TypeId> types_;
  std::unordered_map<TrackId, TrackId> tracks_;
  std::unordered_map<uint64_t, trace::StringId> strings_;
  std::unordered_map<uint64_t, trace::StackId> stacks_;
};

}  // namespace

bool is_own_export(const Database& database) { return database.has("TIMELOOM_TYPES"); }

void convert_own_export(const Database& database, Builder& builder) { OwnExport(database, builder).read(); }

}  // namespace timeloom::import
