// Counters, with a row for each kernel or range and a column for each counter.
#include <algorithm>

#include "report/measures.h"
#include "report/tables/tables.h"

namespace timeloom::report {

Table counter_summary(Query& query) {
  // Each with whether it is a mean.
  std::vector<std::pair<std::string, bool>> counters;
  Table table{{{"Instances", Kind::count}}};
  for (const trace::Type& declared : query.run().types()) {
    const trace::Type type = declared.has(trace::role::summary) ? summarised_type(declared) : declared;
    for (const trace::Column& column : type.columns) {
      const auto is_same = [&column](const auto& counter) { return counter.first == column.name; };
      if (!query.reads()(type) || column.kind != trace::ColumnKind::real ||
          std::ranges::any_of(counters, is_same)) {
        continue;
      }
      counters.emplace_back(column.name, type.attributes.get(column.name) == "mean");
      table.columns.push_back({column.name, Kind::thousandths});
    }
  }
  table.columns.push_back({"Name"});

  std::vector<std::pair<std::vector<std::optional<double>>, MeasuredName>> lines;
  for (MeasuredName& sums :
       sum_measures(query, [&query](trace::Batch& batch) { return query.kernel_names(batch); })) {
    std::vector<std::optional<double>> values;
    for (const auto& [name, is_mean] : counters) {
      const trace::Moments& moments = sums.measures[name];
      values.push_back(moments.count > 0 ? std::optional(is_mean ? moments.mean() : moments.sum)
                                         : std::nullopt);
    }
    lines.emplace_back(std::move(values), std::move(sums));
  }
  std::ranges::stable_sort(lines, std::greater(), [](const auto& line) { return line.first; });
  table.rows = [lines](const RowSink& sink) {
    for (const auto& [values, sums] : lines) {
      Row row = {sums.count};
      row.insert(row.end(), values.begin(), values.end());
      row.emplace_back(sums.name);
      sink(row);
    }
  };
  return table;
}

}  // namespace timeloom::report
