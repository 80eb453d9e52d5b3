#include "trace/summary_rows.h"

#include "base/text.h"

namespace timeloom::trace {
namespace {

enum Fixed : uint8_t { path, count, total, min, max, squares_low, squares_high, histogram, fixed_count };
constexpr std::array moment_suffixes = {":count", ":sum", ":min", ":max", ":squares"};
using MomentWords = std::array<uint64_t, moment_suffixes.size()>;

}  // namespace

bool is_measure(const Column& column) {
  return column.kind == ColumnKind::real || (column.kind == ColumnKind::natural && !column.unit.empty());
}

Type summary_type(const Type& of_events) {
  Type type = {of_events.source,
               of_events.name,
               Shape::row,
               {role::summary},
               {{"path", ColumnKind::stack},
                {"count"},
                {"total"},
                {"min"},
                {"max"},
                {"squares_low"},
                {"squares_high"},
                {"histogram", ColumnKind::string}},
               of_events.attributes};
  type.attributes.set("roles", join(of_events.roles, ","))
      .set("shape", static_cast<int64_t>(of_events.shape));
  for (const Column& column : of_events.columns) {
    for (const char* suffix : moment_suffixes) {
      if (is_measure(column)) type.columns.push_back({column.name + suffix, ColumnKind::real, column.unit});
    }
  }
  return type;
}

Type summarised_type(const Type& of_rows) {
  const int64_t shape = std::clamp<int64_t>(of_rows.attributes.integer("shape").value_or(0), 0, UINT8_MAX);
  Type type = {of_rows.source, of_rows.name, static_cast<Shape>(shape), {}, {}, of_rows.attributes};
  for (const std::string_view name : split(of_rows.attributes.get("roles"), ',')) {
    type.roles.emplace_back(name);
  }
  for (size_t i = fixed_count; i + moment_suffixes.size() <= of_rows.columns.size();
       i += moment_suffixes.size()) {
    const Column& column = of_rows.columns[i];
    type.columns.push_back({column.name.substr(0, column.name.rfind(':')), ColumnKind::real, column.unit});
  }
  return type;
}

Moments measure_of(const Type& type, const SummaryRow& row, std::string_view column) {
  const std::optional<size_t> place = type.column(column);
  return place ? row.measures.at(*place) : Moments();
}

void write_row(Writer& writer, TypeId type, const SummaryRow& row) {
  const Tally& tally = row.tally;
  std::vector<uint64_t> values = {number(row.path),
                                  tally.count,
                                  tally.total,
                                  tally.min,
                                  tally.max,
                                  static_cast<uint64_t>(tally.squares),
                                  static_cast<uint64_t>(tally.squares >> 64),
                                  number(writer.intern(tally.histogram()))};
  for (const Moments& moments : row.measures) {
    for (const uint64_t word : std::bit_cast<MomentWords>(moments)) values.push_back(word);
  }
  writer.add(type, {row.track, 0, 0, row.name}, values.data());
}

SummaryRow read_row(Batch& batch, size_t row, const Names& names) {
  const std::vector<Column>& columns = batch.type().columns;
  if (columns.size() < fixed_count || columns[path].kind != ColumnKind::stack ||
      columns[histogram].kind != ColumnKind::string) {
    throw Error("a summary has the wrong columns");
  }
  const auto value = [&](size_t column) { return batch.field(column)[row]; };
  SummaryRow found = {batch.events()[row].track,
                      batch.events()[row].name,
                      StackId{static_cast<uint32_t>(value(path))},
                      {value(count), value(total), value(min), value(max),
                       Uint128{value(squares_high)} << 64 | value(squares_low)}};
  found.tally.read_histogram(names[batch.field(size_t{histogram}).string(row)]);
  for (size_t first = fixed_count; first + moment_suffixes.size() <= columns.size();
       first += moment_suffixes.size()) {
    MomentWords words{};
    for (size_t i = 0; i < words.size(); ++i) words[i] = value(first + i);
    found.measures.push_back(std::bit_cast<Moments>(words));
  }
  return found;
}

}  // namespace timeloom::trace
