#include "report/measures.h"

#include "trace/standard_types.h"

namespace timeloom::report {

std::vector<MeasuredName> sum_measures(Query& query,
                                       const std::function<trace::Field(trace::Batch&)>& other_names) {
  std::map<std::pair<std::string, trace::StringId>, MeasuredName> by_name;
  const auto prefix_of = [](const trace::Type& type) {
    const bool is_of_range = type.has(trace::role::usage) || !type.attributes.get("style").empty();
    return is_of_range ? std::string(type.attributes.get("domain")) + ":" : "";
  };
  query.scan_finished(query.reads(), [&](trace::Batch& batch, Query::Rows rows) {
    const trace::Type& type = batch.type();
    const trace::Field other_name = other_names(batch);
    const std::string prefix = prefix_of(type);
    std::map<trace::StringId, std::vector<uint32_t>> rows_by_name;
    for (const uint32_t row : rows) {
      rows_by_name[query.fold(other_name[row] != 0 ? other_name.string(row) : batch.events()[row].name)]
          .push_back(row);
    }
    for (const auto& [name, its_rows] : rows_by_name) {
      MeasuredName& sums = by_name[{prefix, name}];
      sums.count += its_rows.size();
      for (const uint32_t row : its_rows) sums.time += static_cast<uint64_t>(batch.events()[row].duration());
      for (size_t i = 0; i < type.columns.size(); ++i) {
        if (type.columns[i].kind != trace::ColumnKind::real) continue;
        trace::Moments& moments = sums.measures[type.columns[i].name];
        const trace::Field values = batch.field(i);
        for (const uint32_t row : its_rows) moments.add(std::bit_cast<double>(values[row]));
      }
    }
  });
  query.scan_summaries(query.reads(),
                       [&](const trace::Type& type, trace::TypeId, const trace::SummaryRow& row) {
                         MeasuredName& sums = by_name[{prefix_of(type), query.fold(row.name)}];
                         sums.count += row.tally.count;
                         sums.time += row.tally.total;
                         for (size_t i = 0; i < row.measures.size(); ++i) {
                           sums.measures[type.columns[i].name].merge(row.measures[i]);
                         }
                       });
  std::vector<MeasuredName> all;
  all.reserve(by_name.size());
  for (auto& [key, sums] : by_name) {
    sums.name = key.first + std::string(query.folded_text(key.second));
    all.push_back(std::move(sums));
  }
  return all;
}

}  // namespace timeloom::report
