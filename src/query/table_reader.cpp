#include "query/table_reader.h"

#include <cmath>

#include "report/stack_totals.h"
#include "report/tables/tables.h"

namespace timeloom::query {

using trace::ColumnKind;

std::optional<int64_t> value_for_track(const trace::Run& run, const TableColumn& column,
                                       trace::TrackId track) {
  if (column.from == TableColumn::track) return number(track);
  return run.track(column.from == TableColumn::of_process ? run.process_of(track) : track)
      .attributes.integer(column.detail);
}

std::string_view value_for_type(const TableColumn& column, const trace::Type& type) {
  if (column.from == TableColumn::source) return type.source;
  if (column.from == TableColumn::type_name) return type.name;
  if (column.from == TableColumn::of_type) return type.attributes.get(column.detail);
  const std::optional<size_t> place = type.column(column.detail);
  return place ? type.columns[*place].unit : std::string_view();
}

bool TableReader::next() {
  for (Cells& cells : columns_) cells.values.clear();
  return cursor_.next();
}

std::string TableReader::details(size_t row) {
  trace::Batch& batch = cursor_.batch();
  std::vector<uint64_t> values(batch.type().columns.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = batch.field(i)[row];
  const std::optional<size_t> more = batch.type().column("fields");
  const bool is_text = more && batch.type().columns[*more].kind == ColumnKind::string;
  const std::string_view object = is_text ? run_.names()[batch.field(more).string(row)] : "";
  if (!more || !object.starts_with("{\"") || !object.ends_with('}')) {
    return report::fields_json(run_, batch.type(), values);
  }
  // Its members join the others.
  values[*more] = 0;
  std::string all = report::fields_json(run_, batch.type(), values);
  all.pop_back();
  return all.append(all.size() > 1 ? "," : "").append(object.substr(1));
}

void TableReader::fill_from_type(const TableColumn& column, Cells& cells) {
  trace::Batch& batch = cursor_.batch();
  const std::optional<size_t> place = batch.type().column(column.detail);
  const ColumnKind kind = place ? batch.type().columns[*place].kind : ColumnKind::natural;
  const ValueKind has = kind == ColumnKind::real     ? ValueKind::real
                        : kind == ColumnKind::string ? ValueKind::text
                                                     : ValueKind::integer;
  const bool is_function = column.from == TableColumn::function;
  if (!place || (is_function ? kind != ColumnKind::stack : has != column.kind)) {
    return cells.is_present.assign(size(), 0);
  }
  const trace::Field field = batch.field(place);
  // For ids and links, 0 is none.
  const bool may_be_zero = kind < ColumnKind::string && batch.type().columns[*place].links.empty();
  trace::Names& names = run_.names();
  for (size_t row = 0; row < size(); ++row) {
    cells.values[row] = field[row];
    cells.is_present[row] = has == ValueKind::real ? !std::isnan(std::bit_cast<double>(field[row]))
                                                   : may_be_zero || field[row] != 0;
    if (!is_function || field[row] == 0) continue;
    const trace::Frame& frame = names[field.stack(row)];
    cells.values[row] =
        number(frame.function != trace::StringId::empty ? frame.function
                                                        : names.intern(report::function_of(names, frame)));
  }
}

void TableReader::fill(const TableColumn& column, Cells& cells) {
  trace::Batch& batch = cursor_.batch();
  cells.values.assign(size(), 0);
  cells.is_present.assign(size(), 1);
  if (column.from >= TableColumn::column) return fill_from_type(column, cells);
  if (column.is_of_type()) {
    const std::string_view text = value_for_type(column, batch.type());
    cells.values.assign(size(), number(run_.names().intern(text)));
    return cells.is_present.assign(size(), text.empty() ? 0 : 1);
  }
  if (column.from == TableColumn::event_name) {
    return cells.values.assign(batch.names().begin(), batch.names().end());
  }
  std::pair<trace::TrackId, std::optional<int64_t>> last;
  for (size_t row = 0; const trace::Event& event : batch.events()) {
    std::optional<int64_t> value = column.from == TableColumn::start ? event.start : event.end;
    if (column.from == TableColumn::duration) {
      value = event.flags == 0 ? std::optional(event.duration()) : std::nullopt;
    }
    if (column.is_of_track()) {
      if (last.first != event.track) last = {event.track, value_for_track(run_, column, event.track)};
      value = last.second;
    }
    cells.values[row] = static_cast<uint64_t>(value.value_or(0));
    cells.is_present[row++] = value ? 1 : 0;
  }
}

}  // namespace timeloom::query
