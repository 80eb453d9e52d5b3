// What the thread of each range used of the machine in it.
#include <algorithm>

#include "report/measures.h"
#include "report/tables/tables.h"

namespace timeloom::report {
namespace {

struct Shown {
  const char* column;
  const char* name;
  Kind kind;
};

constexpr auto shown = std::to_array<Shown>({{"user", "User", Kind::time},
                                             {"kernel", "Kernel", Kind::time},
                                             {"peak", "Peak RSS", Kind::thousandths},
                                             {"peak_growth", "Peak Growth", Kind::thousandths},
                                             {"minor_faults", "Minor Faults", Kind::count},
                                             {"major_faults", "Major Faults", Kind::count},
                                             {"waits", "Waits", Kind::count},
                                             {"preemptions", "Preemptions", Kind::count},
                                             {"read", "Read", Kind::thousandths},
                                             {"written", "Written", Kind::thousandths},
                                             {"disk_read", "Disk Read", Kind::thousandths},
                                             {"disk_written", "Disk Written", Kind::thousandths}});

int64_t whole(double value) { return static_cast<int64_t>(std::clamp(value, 0.0, 9e18)); }

}  // namespace

Table range_metric_summary(Query& query) {
  std::vector<MeasuredName> all = sum_measures(query, [](trace::Batch&) { return trace::Field(); });
  std::ranges::stable_sort(all, std::greater(), &MeasuredName::time);
  Table table{{{"Instances", Kind::count},
               {"Wall Time", Kind::time},
               {"CPU Time", Kind::time},
               {"CPU", Kind::tenths, "%"}}};
  for (const Shown& column : shown) {
    table.columns.push_back({column.name, column.kind, column.kind == Kind::thousandths ? "MB" : ""});
  }
  table.columns.push_back({"Range"});
  table.rows = [all](const RowSink& sink) {
    for (MeasuredName range : all) {
      const double cpu = range.measures["cpu"].sum;
      Row row = {range.count, range.time, whole(cpu),
                 cell_if(range.time > 0, 100 * cpu / static_cast<double>(range.time))};
      for (const Shown& column : shown) {
        const trace::Moments& moments = range.measures[column.column];
        const double value = column.column == std::string_view("peak") ? moments.max : moments.sum;
        row.push_back(cell_if(moments.count > 0, column.kind == Kind::thousandths ? Cell(megabytes(value))
                                                                                  : Cell(whole(value))));
      }
      row.emplace_back(range.name);
      sink(row);
    }
  };
  return table;
}

}  // namespace timeloom::report
