// Migrations and page faults of unified memory.
#include <algorithm>

#include "base/text.h"
#include "report/tables/tables.h"

namespace timeloom::report {
namespace {

struct Traffic {
  uint64_t to_device = 0;
  uint64_t to_host = 0;
  uint64_t time = 0;
  uint64_t host_faults = 0;
  uint64_t device_faults = 0;
};

double in_megabytes(uint64_t bytes) { return megabytes(static_cast<double>(bytes)); }

// `at` gives the sums that an address adds to.
void read_traffic(Query& query, const std::function<Traffic&(uint64_t address)>& at) {
  query.scan_finished(query.reads(), [&](trace::Batch& batch, Query::Rows rows) {
    const trace::Field address = batch.field("address"), bytes = batch.field("bytes"),
                       faults = batch.field("faults");
    for (const uint32_t row : rows) {
      if (faults) {
        Traffic& traffic = at(address[row]);
        (batch.type().shape == trace::Shape::instant ? traffic.host_faults : traffic.device_faults) +=
            faults[row];
        continue;
      }
      const trace::Event& copy = batch.events()[row];
      const bool is_to_device = query.text(copy.name) == "Unified Host-to-Device";
      if (!is_to_device && query.text(copy.name) != "Unified Device-to-Host") continue;
      Traffic& traffic = at(address[row]);
      (is_to_device ? traffic.to_device : traffic.to_host) += bytes[row];
      traffic.time += static_cast<uint64_t>(copy.duration());
    }
  });
}

// Faults are recorded only on request. Where they were not, 0 would be a wrong answer.
bool has_faults(Query& query, trace::Shape shape) {
  return query.run().count([shape](const trace::Type& type) {
    return type.has(trace::role::page_fault) && type.shape == shape;
  }) > 0;
}

}  // namespace

Table migration_summary(Query& query) {
  std::unordered_map<uint64_t, Traffic> by_address;
  read_traffic(query, [&](uint64_t address) -> Traffic& { return by_address[address]; });
  std::vector<std::pair<uint64_t, Traffic>> top(
      std::min(by_address.size(), static_cast<size_t>(parse_integer(query.argument("rows")).value_or(10))));
  const auto rank = [](const auto& entry) {
    const Traffic& traffic = entry.second;
    return std::tuple(traffic.to_device + traffic.to_host, traffic.host_faults + traffic.device_faults,
                      ~entry.first);
  };
  std::ranges::partial_sort_copy(by_address, top, std::greater(), rank, rank);
  return {{{"Virtual Address"},
           {"HtoD Migration Size", Kind::thousandths, "MB"},
           {"DtoH Migration Size", Kind::thousandths, "MB"},
           {"CPU Page Faults", Kind::count},
           {"GPU Page Faults", Kind::count},
           {"Migration Throughput", Kind::thousandths, "MB/s"}},
          [top, on_host = has_faults(query, trace::Shape::instant),
           on_device = has_faults(query, trace::Shape::span)](const RowSink& sink) {
            for (const auto& [address, traffic] : top) {
              sink({hexadecimal(address), in_megabytes(traffic.to_device), in_megabytes(traffic.to_host),
                    cell_if(on_host, traffic.host_faults), cell_if(on_device, traffic.device_faults),
                    static_cast<double>(traffic.to_device + traffic.to_host) * 1e3 /
                        static_cast<double>(traffic.time)});
            }
          }};
}

Table migration_totals(Query& query) {
  Traffic total;
  uint64_t lowest = UINT64_MAX;
  uint64_t highest = 0;
  read_traffic(query, [&](uint64_t address) -> Traffic& {
    lowest = std::min(lowest, address);
    highest = std::max(highest, address);
    return total;
  });
  // "PageFaults" is how Nsight Systems spells this one header, and scripts go by it.
  return {
      {{"Total HtoD Migration Size", Kind::thousandths, "MB"},
       {"Total DtoH Migration Size", Kind::thousandths, "MB"},
       {"Total CPU Page Faults", Kind::count},
       {"Total GPU PageFaults", Kind::count},
       {"Minimum Virtual Address"},
       {"Maximum Virtual Address"}},
      [=, on_host = has_faults(query, trace::Shape::instant),
       on_device = has_faults(query, trace::Shape::span)](const RowSink& sink) {
        if (lowest > highest) return;
        sink({in_megabytes(total.to_device), in_megabytes(total.to_host), cell_if(on_host, total.host_faults),
              cell_if(on_device, total.device_faults), hexadecimal(lowest), hexadecimal(highest)});
      }};
}

Table host_fault_summary(Query& query) {
  std::map<trace::StringId, uint64_t> by_instruction;
  query.scan_finished(query.reads(), [&](trace::Batch& batch, Query::Rows rows) {
    const trace::Field faults = batch.field("faults");
    for (const uint32_t row : rows) by_instruction[batch.events()[row].name] += faults[row];
  });
  std::vector<std::pair<trace::StringId, uint64_t>> sorted(by_instruction.begin(), by_instruction.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) { return entry.second; });
  return {{{"CPU Page Faults", Kind::count}, {"CPU Instruction Address"}},
          [&query, sorted](const RowSink& sink) {
            for (const auto& [instruction, faults] : sorted) sink({faults, query.text(instruction)});
          }};
}

}  // namespace timeloom::report
