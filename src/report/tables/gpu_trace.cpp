// Every kernel, copy and fill.
#include "base/format.h"
#include "report/range_sweep.h"
#include "report/tables/tables.h"

namespace timeloom::report {

Table gpu_trace(Query& query) {
  struct Item {
    Work work;
    auto key() const { return std::pair(work.start, work.queue); }
  };
  auto work = std::make_shared<NamedWork>(query, query.reads(), false);
  auto items = std::make_shared<Sorter<Item>>();
  work->each([&](const Work& piece, const Call&) { items->add({piece}); });

  Table table{{{"Start", Kind::time},
               {"Duration", Kind::time},
               {"CorrId", Kind::id},
               {"GrdX", Kind::count},
               {"GrdY", Kind::count},
               {"GrdZ", Kind::count},
               {"BlkX", Kind::count},
               {"BlkY", Kind::count},
               {"BlkZ", Kind::count},
               {"Reg/Trd", Kind::count},
               {"StcSMem", Kind::thousandths, "MB"},
               {"DymSMem", Kind::thousandths, "MB"},
               {"Bytes", Kind::thousandths, "MB"},
               {"Throughput", Kind::thousandths, "MB/s"},
               {"SrcMemKd"},
               {"DstMemKd"},
               {"Device"},
               {"Ctx", Kind::id},
               {"GreenCtx", Kind::id},
               {"Strm", Kind::id},
               {"Name"}}};
  table.rows = [&query, work, items](const RowSink& sink) {
    items->for_each([&](const Item& item) {
      const Work& piece = item.work;
      const Configuration& shape = work->configuration(piece.configuration);
      const trace::Track& queue = query.run().track(piece.queue);
      const std::string& device_name = query.run().track(queue.parent).name;
      const std::string device =
          text("{} ({})", device_name.empty() ? "GPU" : device_name, queue.attributes.get("device_index"));
      const auto of_kernel = [&](Cell value) { return cell_if(piece.is_kernel, value); };
      const auto memory = [&](trace::StringId kind) {
        return cell_if(kind != trace::StringId::empty, query.text(kind));
      };
      const auto bytes = static_cast<double>(piece.bytes);
      sink({piece.start,
            piece.duration(),
            cell_if(piece.correlation != 0, piece.correlation),
            of_kernel(shape.grid[0]),
            of_kernel(shape.grid[1]),
            of_kernel(shape.grid[2]),
            of_kernel(shape.block[0]),
            of_kernel(shape.block[1]),
            of_kernel(shape.block[2]),
            of_kernel(shape.registers),
            of_kernel(megabytes(static_cast<double>(shape.static_shared))),
            of_kernel(megabytes(static_cast<double>(shape.dynamic_shared))),
            cell_if(!piece.is_kernel, megabytes(bytes)),
            cell_if(!piece.is_kernel, bytes * 1e3 / static_cast<double>(piece.duration())),
            memory(shape.source_memory),
            memory(shape.destination_memory),
            device,
            queue.attributes.integer("context"),
            queue.attributes.integer("green_context"),
            queue.attributes.integer("stream"),
            query.text(piece.name)});
    });
  };
  return table;
}

}  // namespace timeloom::report
