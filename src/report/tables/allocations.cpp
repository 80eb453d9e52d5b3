// What each process allocated on each device, and the most that it held at one time.
#include "base/format.h"
#include "base/sorter.h"
#include "base/text.h"
#include "report/tables/tables.h"
#include "trace/standard_types.h"

namespace timeloom::report {

Table allocation_summary(Query& query) {
  struct Item {
    trace::Nanos time;
    trace::TrackId queue;
    trace::StringId memory;
    uint64_t address;
    uint64_t bytes;
    bool is_allocation;
    auto key() const { return std::pair(time, is_allocation); }
  };
  struct Sums {
    uint64_t allocations = 0;
    uint64_t releases = 0;
    double total = 0;
    double held = 0;
    double peak = 0;
  };
  Sorter<Item> items;
  query.scan(query.reads(), [&](trace::Batch& batch, Query::Rows rows) {
    const trace::Field address = batch.field("address"), bytes = batch.field("bytes"),
                       memory = batch.field("memory");
    for (const uint32_t row : rows) {
      const trace::Event& event = batch.events()[row];
      items.add({event.start, event.track, memory.string(row), address[row], bytes[row],
                 query.text(event.name) != trace::release_name});
    }
  });

  const trace::Run& run = query.run();
  std::map<std::tuple<int64_t, std::optional<int64_t>, std::string, trace::TrackId>, Sums> rows;
  std::map<std::pair<trace::TrackId, uint64_t>, std::pair<Sums*, double>> live;
  uint64_t strays = 0;
  items.for_each([&](const Item& item) {
    const trace::TrackId process = run.process_of(item.queue);
    // An address that is given out again was released unseen, as with its context.
    const auto earlier = live.extract({process, item.address});
    if (earlier) earlier.mapped().first->held -= earlier.mapped().second;
    if (!item.is_allocation) {
      ++(earlier ? earlier.mapped().first->releases : strays);
      return;
    }
    Sums& sums = rows[{run.pid(process), run.track(item.queue).attributes.integer("device_index"),
                       std::string(query.text(item.memory)), process}];
    const auto bytes = static_cast<double>(item.bytes);
    ++sums.allocations;
    sums.total += bytes;
    sums.peak = std::max(sums.peak, sums.held += bytes);
    live[{process, item.address}] = {&sums, bytes};
  });
  if (strays > 0) {
    query.notice(
        text("The table of allocations leaves out {} of memory from before the capture or the filter.",
             count_of(strays, "release")));
  }
  return {{{"PID", Kind::id},
           {"Device", Kind::id},
           {"Memory"},
           {"Allocations", Kind::count},
           {"Releases", Kind::count},
           {"Total", Kind::thousandths, "MB"},
           {"Peak", Kind::thousandths, "MB"},
           {"At End", Kind::thousandths, "MB"}},
          [rows](const RowSink& sink) {
            for (const auto& [key, sums] : rows) {
              sink({std::get<0>(key), std::get<1>(key), std::get<2>(key), sums.allocations, sums.releases,
                    megabytes(sums.total), megabytes(sums.peak), megabytes(sums.held)});
            }
          }};
}

}  // namespace timeloom::report
