// Where each GPU's time went, from unions of intervals, so that work that overlaps counts once.
#include "report/gpu_work.h"
#include "report/interval_union.h"
#include "report/tables/tables.h"

namespace timeloom::report {
namespace {

using trace::Nanos;

struct Totals {
  Nanos first = trace::time_limit;
  Union compute;
  Union communication;
  Union kernels;
  Union all;
};

}  // namespace

Table gpu_time_summary(Query& query) {
  struct Item {
    trace::Interval time;
    trace::TrackId queue;
    bool is_kernel;
    bool is_collective;
    Nanos key() const { return time.start; }
  };
  Sorter<Item> items;
  notice_graphs(query);
  GpuWork(query, query.reads()).each([&](const Work& work, const Call&) {
    items.add({{work.start, work.end}, work.queue, work.is_kernel, work.is_collective});
  });

  const trace::Run& run = query.run();
  // By pid, device and process: pids may repeat between hosts.
  std::map<std::tuple<int64_t, int64_t, trace::TrackId>, Totals> by_device;
  std::unordered_map<trace::TrackId, Totals*> by_queue;
  items.for_each([&](const Item& item) {
    Totals*& totals = by_queue[item.queue];
    if (totals == nullptr) {
      totals = &by_device[{run.pid(item.queue),
                           run.track(item.queue).attributes.integer("device_index").value_or(0),
                           run.process_of(item.queue)}];
    }
    totals->first = std::min(totals->first, item.time.start);
    totals->all.add(item.time);
    if (item.is_kernel) {
      totals->kernels.add(item.time);
      (item.is_collective ? totals->communication : totals->compute).add(item.time);
    }
  });

  return {{{"PID", Kind::id},
           {"Device", Kind::id},
           {"Span", Kind::time},
           {"Compute", Kind::time},
           {"Exposed Comm", Kind::time},
           {"Exposed Memory", Kind::time},
           {"Idle", Kind::time},
           {"Comm Overlap", Kind::tenths, "%"}},
          [by_device](const RowSink& sink) {
            for (const auto& [key, totals] : by_device) {
              const Nanos span = totals.all.end - totals.first;
              const Nanos exposed = totals.kernels.length - totals.compute.length;
              const Nanos communication = totals.communication.length;
              sink({std::get<0>(key), std::get<1>(key), span, totals.compute.length, exposed,
                    totals.all.length - totals.kernels.length, span - totals.all.length,
                    cell_if(communication > 0, static_cast<double>(communication - exposed) * 100 /
                                                   static_cast<double>(communication))});
            }
          }};
}

}  // namespace timeloom::report
