// Each kernel with its launch: the time in the call, in the queue and on the device.
#include "report/range_sweep.h"
#include "report/summary.h"
#include "report/tables/tables.h"

namespace timeloom::report {
namespace {

using trace::Nanos;

// Not positive if the kernel started before its launch returned.
Nanos queue_time(const Work& kernel, const Call& call) { return kernel.start - call.end; }
Nanos total_time(const Work& kernel, const Call& call) { return std::max(kernel.end, call.end) - call.start; }

std::optional<int64_t> device_of(const trace::Run& run, trace::TrackId queue) {
  return run.track(queue).attributes.integer("device_index");
}

}  // namespace

Table launch_trace(Query& query) {
  struct Item {
    Work kernel;
    Call call;
    auto key() const { return std::tuple(call.start, kernel.start, call.thread); }
  };
  auto work = std::make_shared<NamedWork>(query, query.reads(), true);
  auto items = std::make_shared<Sorter<Item>>();
  work->each([&](const Work& kernel, const Call& call) {
    if (call) items->add({kernel, call});
  });
  return {
      {{"API Start", Kind::time},
       {"API Dur", Kind::time},
       {"Queue Start", Kind::time},
       {"Queue Dur", Kind::time},
       {"Kernel Start", Kind::time},
       {"Kernel Dur", Kind::time},
       {"Total Dur", Kind::time},
       {"PID", Kind::id},
       {"TID", Kind::id},
       {"DevId", Kind::id},
       {"API Function"},
       {"GridXYZ"},
       {"BlockXYZ"},
       {"Kernel Name"}},
      [&query, work, items](const RowSink& sink) {
        const trace::Run& run = query.run();
        items->for_each([&](const Item& item) {
          const auto& [kernel, call] = item;
          const Configuration& shape = work->configuration(kernel.configuration);
          const Nanos queued = queue_time(kernel, call);
          sink({call.start, call.end - call.start, cell_if(queued > 0, call.end), cell_if(queued > 0, queued),
                kernel.start, kernel.duration(), total_time(kernel, call), run.pid(call.thread),
                run.tid(call.thread), device_of(run, kernel.queue), query.text(call.name),
                dimensions_text(shape.grid), dimensions_text(shape.block), query.text(kernel.name)});
        });
      }};
}

Table launch_summary(Query& query) {
  // Each key has four distributions in a row.
  enum Phase : uint8_t { total, api, queue, kernel, phases };
  NamedWork work(query, query.reads(), true);
  const auto summary = summarise(query, [&](Summary& into) {
    work.each([&](const Work& piece, const Call& call) {
      if (!call) return;
      const auto device = static_cast<uint32_t>(device_of(query.run(), piece.queue).value_or(0));
      const size_t first = phases * into.groups.find({number(call.thread), device, number(call.name),
                                                      number(query.fold(piece.name))});
      const auto add = [&](Phase phase, Nanos time) {
        into.values.add(first + phase, static_cast<uint64_t>(time));
      };
      add(total, total_time(piece, call));
      add(api, call.end - call.start);
      if (queue_time(piece, call) > 0) add(queue, queue_time(piece, call));
      add(kernel, piece.duration());
    });
  });

  Table table{{{"PID", Kind::id},
               {"TID", Kind::id},
               {"DevId", Kind::id},
               {"Count", Kind::count},
               {"QCount", Kind::count}}};
  for (const char* prefix : {"T", "A", "Q", "K"}) add_statistics_columns(table.columns, query, prefix);
  table.columns.insert(table.columns.end(), {{"API Name"}, {"Kernel Name"}});
  table.rows = [&query, summary, order = summary->order(phases)](const RowSink& sink) {
    for (const size_t group : order) {
      const Key& key = summary->groups.keys()[group];
      const auto of = [&](Phase phase) { return summary->values.statistics(phases * group + phase); };
      const trace::TrackId thread{key[0]};
      Row row = {query.run().pid(thread), query.run().tid(thread), key[1], of(total).count, of(queue).count};
      for (const Phase phase : {total, api, queue, kernel}) add_statistics(row, query, of(phase));
      row.insert(row.end(),
                 {query.text(trace::StringId{key[2]}), query.folded_text(trace::StringId{key[3]})});
      sink(row);
    }
  };
  return table;
}

}  // namespace timeloom::report
