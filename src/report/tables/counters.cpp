// Hardware counters, with a row for each kernel and a column for each counter.
#include <algorithm>
#include <cmath>

#include "report/tables/tables.h"

namespace timeloom::report {

Table counter_summary(Query& query) {
  struct Sums {
    trace::StringId name{};
    uint64_t instances = 0;
    // For each counter: its sum, and of how many values.
    std::vector<std::pair<double, uint64_t>> values;
  };
  Table table{{{"Instances", Kind::count}}};
  std::map<std::string, size_t> places;
  std::vector<bool> is_mean;
  std::map<trace::StringId, Sums> by_name;
  query.scan(query.reads(), [&](trace::Batch& batch, Query::Rows rows) {
    const trace::Type& type = batch.type();
    std::vector<std::pair<size_t, trace::Field>> counters;
    for (size_t i = 0; i < type.columns.size(); ++i) {
      const trace::Column& column = type.columns[i];
      if (column.kind != trace::ColumnKind::real) continue;
      const auto [place, is_new] = places.try_emplace(column.name, places.size());
      if (is_new) {
        table.columns.push_back({column.name, Kind::thousandths});
        is_mean.push_back(type.attributes.get(column.name) == "mean");
      }
      counters.emplace_back(place->second, batch.field(i));
    }
    const trace::Field other_name = query.kernel_names(batch);
    for (const uint32_t row : rows) {
      const trace::StringId name =
          query.fold(other_name[row] != 0 ? other_name.string(row) : batch.events()[row].name);
      Sums& sums = by_name[name];
      sums.name = name;
      ++sums.instances;
      sums.values.resize(places.size());
      for (const auto& [place, field] : counters) {
        const auto value = std::bit_cast<double>(field[row]);
        if (std::isfinite(value)) {
          sums.values[place] = {sums.values[place].first + value, sums.values[place].second + 1};
        }
      }
    }
  });
  table.columns.push_back({"Name"});

  std::vector<std::pair<Row, trace::StringId>> lines;
  for (auto& [name, sums] : by_name) {
    Row row = {sums.instances};
    sums.values.resize(places.size());
    for (size_t i = 0; const auto& [sum, count] : sums.values) {
      row.push_back(cell_if(count > 0, is_mean[i++] ? sum / static_cast<double>(count) : sum));
    }
    lines.emplace_back(row, name);
  }
  std::ranges::stable_sort(lines, std::greater(), [](const auto& line) {
    const double* first = line.first.size() > 1 ? std::get_if<double>(&line.first[1].value()) : nullptr;
    return first != nullptr ? *first : -HUGE_VAL;
  });
  table.rows = [&query, lines](const RowSink& sink) {
    for (auto [row, name] : lines) {
      row.emplace_back(query.folded_text(name));
      sink(row);
    }
  };
  return table;
}

}  // namespace timeloom::report
