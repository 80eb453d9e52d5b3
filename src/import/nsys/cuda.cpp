// The CUPTI_ACTIVITY_KIND_ and CUDA_UM_ tables.
#include <array>

#include "base/format.h"
#include "import/nsys/queues.h"
#include "trace/standard_types.h"

namespace timeloom::import::nsys {
namespace {

using Cell = Rows::Cell;
using trace::number;

constexpr const char* cuda = "cuda";
constexpr const char* calls_table = "CUPTI_ACTIVITY_KIND_RUNTIME";
constexpr const char* kernels_table = "CUPTI_ACTIVITY_KIND_KERNEL";

constexpr uint64_t first_unified_kind = 11;

// A table of work on queues.
class QueueTable : public EventTable {
 public:
  QueueTable(Export& from, Queues& queues, const char* table, std::initializer_list<const char*> required)
      : EventTable(from, table, cuda, required),
        writer_(from.writer()),
        queues_(queues),
        correlation_(cell("correlationId")) {
    queues.prepare(*this);
  }

  trace::Event on_queue(trace::StringId name) { return event(queues_.find(row()), name); }
  void expect_launch(WorkChecks& checks) { checks.add_work(on_queue({}), correlation()); }
  uint64_t correlation() const { return row().natural(correlation_); }
  uint64_t operator[](Cell column) const { return row().natural(column); }

  // Old exports have no ENUM_ tables, and the numbers have never changed.
  trace::StringId label(Cell column, const char* (*name_of)(uint64_t)) {
    return row().is_null(column) ? trace::StringId::empty : writer_.intern(name_of((*this)[column]));
  }

 private:
  trace::Writer& writer_;
  Queues& queues_;
  Cell correlation_;
};

void read_calls(Export& from) {
  trace::Writer& writer = from.writer();
  EventTable table(from, calls_table, cuda, {"end", "nameId"});
  const Cell thread = table.cell("globalTid"), name = table.cell("nameId"), kind = table.cell("eventClass");
  const Cell correlation = table.cell("correlationId"), result = table.cell("returnValue");
  std::map<std::pair<bool, bool>, trace::TypeId> types;
  for (const bool is_driver : {false, true}) {
    for (const bool waits : {false, true}) {
      types[{is_driver, waits}] = writer.declare(trace::api_call_type(cuda, is_driver, waits));
    }
  }
  // An export has its calls unless something went wrong, so their absence is worth a notice too.
  from.checks().add_call(trace::TrackId::none, 0);
  bool has_launches = false;
  while (table.next()) {
    const Rows& row = table.row();
    const std::string_view called = trace::api_name(from.text_of(row, name));
    from.checks().add_call(from.thread(row.natural(thread)), row.natural(correlation));
    has_launches |= called.find("LaunchKernel") != std::string_view::npos;
    writer.add(types[{row.integer(kind) == 1, called.find("Synchronize") != std::string_view::npos}],
               table.event(from.thread(row.natural(thread)), writer.intern(called)),
               {row.natural(correlation), row.natural(result)});
  }
  if (has_launches && !from.database().has(kernels_table) &&
      !from.database().has("CUPTI_ACTIVITY_KIND_GRAPH_TRACE")) {
    from.report(
        {"table_missing",
         text("The export has kernel launches but no table {}. Export it again with all tables. If the "
              "program crashed, its kernels were never recorded.",
              kernels_table),
         cuda});
  }
}

void read_kernels(Export& from, Queues& queues) {
  trace::Writer& writer = from.writer();
  QueueTable table(from, queues, kernels_table, {"end", "demangledName"});
  const Cell name = table.cell("demangledName"), base_name = table.cell("shortName"),
             mangled_name = table.cell("mangledName");
  const Cell graph_node = table.cell("graphNodeId");
  std::vector<Cell> sizes;
  for (const char* column : {"gridX", "gridY", "gridZ", "blockX", "blockY", "blockZ", "registersPerThread",
                             "staticSharedMemory", "dynamicSharedMemory", "localMemoryPerThread"}) {
    sizes.push_back(table.cell(column));
  }
  const trace::TypeId compute = writer.declare(trace::kernel_type(cuda, false));
  const trace::TypeId collective = writer.declare(trace::kernel_type(cuda, true));
  std::vector<uint64_t> values;
  while (table.next()) {
    table.expect_launch(from.checks());
    const std::string_view full_name = from.text_of(table.row(), name);
    values = {table.correlation(), number(from.string(table.row(), base_name)),
              number(from.string(table.row(), mangled_name))};
    for (const Cell size : sizes) values.push_back(table[size]);
    values.push_back(table[graph_node]);
    writer.add(trace::is_collective_kernel(full_name) ? collective : compute,
               table.on_queue(writer.intern(full_name)), values.data());
  }
}

void read_copies(Export& from, Queues& queues) {
  QueueTable table(from, queues, "CUPTI_ACTIVITY_KIND_MEMCPY", {"end", "bytes", "copyKind"});
  const Cell bytes = table.cell("bytes"), kind = table.cell("copyKind"), source = table.cell("srcKind"),
             destination = table.cell("dstKind");
  const Cell address = table.cell("virtualAddress"), cause = table.cell("migrationCause"),
             graph_node = table.cell("graphNodeId");
  const trace::TypeId type = from.writer().declare(trace::copy_type(cuda));
  while (table.next()) {
    // The driver migrates unified memory by itself.
    if (table[kind] < first_unified_kind) table.expect_launch(from.checks());
    from.writer().add(type, table.on_queue(table.label(kind, trace::copy_kind)),
                      {table.correlation(), table[bytes], number(table.label(source, trace::memory_kind)),
                       number(table.label(destination, trace::memory_kind)), table[address],
                       number(table.label(cause, trace::migration_cause)), table[graph_node]});
  }
}

void read_fills(Export& from, Queues& queues) {
  QueueTable table(from, queues, "CUPTI_ACTIVITY_KIND_MEMSET", {"end", "bytes"});
  const Cell bytes = table.cell("bytes"), memory = table.cell("memKind"), value = table.cell("value"),
             graph_node = table.cell("graphNodeId");
  const trace::TypeId type = from.writer().declare(trace::fill_type(cuda));
  while (table.next()) {
    table.expect_launch(from.checks());
    from.writer().add(type, table.on_queue(from.writer().intern("memset")),
                      {table.correlation(), table[bytes], number(table.label(memory, trace::memory_kind)),
                       table[value], table[graph_node]});
  }
}

void read_graphs(Export& from, Queues& queues) {
  QueueTable table(from, queues, "CUPTI_ACTIVITY_KIND_GRAPH_TRACE", {"end"});
  const Cell graph = table.cell("graphId"), executable = table.cell("graphExecId");
  const trace::TypeId type = from.writer().declare(trace::graph_type(cuda));
  while (table.next()) {
    from.writer().add(type, table.on_queue(from.writer().intern(text("Graph {}", table[graph]))),
                      {table.correlation(), table[graph], table[executable]});
  }
}

void read_synchronization(Export& from, Queues& queues) {
  trace::Writer& writer = from.writer();
  for (const bool is_wait : {true, false}) {
    QueueTable table(from, queues,
                     is_wait ? "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION" : "CUPTI_ACTIVITY_KIND_CUDA_EVENT", {});
    const Cell kind = table.cell("syncType"), event = table.cell("eventId"), use = table.cell("eventSyncId");
    const trace::TypeId type =
        writer.declare(is_wait ? trace::synchronization_type(cuda) : trace::event_record_type(cuda));
    const auto id = [&table](Cell column) { return table[column] == invalid_id ? 0 : table[column]; };
    while (table.next()) {
      writer.add(type,
                 table.on_queue(is_wait ? table.label(kind, trace::synchronization_kind)
                                        : writer.intern("Event record")),
                 {table.correlation(), id(event), id(use)});
    }
  }
}

void read_page_faults(Export& from, Queues& queues) {
  trace::Writer& writer = from.writer();
  EventTable host(from, "CUDA_UM_CPU_PAGE_FAULT_EVENTS", cuda, {"address"});
  const Cell process = host.cell("globalPid"), host_address = host.cell("address"),
             instruction = host.cell("CpuInstruction");
  const trace::TypeId host_type = writer.declare(trace::page_fault_type(cuda, false));
  while (host.next()) {
    const Rows& row = host.row();
    writer.add(host_type, host.event(from.process(row.natural(process)), from.string(row, instruction)),
               {row.natural(host_address), 1});
  }
  QueueTable device(from, queues, "CUDA_UM_GPU_PAGE_FAULT_EVENTS", {"address", "numberOfPageFaults"});
  const Cell address = device.cell("address"), faults = device.cell("numberOfPageFaults");
  const trace::TypeId device_type = writer.declare(trace::page_fault_type(cuda, true));
  while (device.next()) {
    writer.add(device_type, device.on_queue(writer.intern("Page fault")), {device[address], device[faults]});
  }
}

}  // namespace

void read_cuda(Export& from) {
  Queues queues(from);
  read_calls(from);
  read_kernels(from, queues);
  read_copies(from, queues);
  read_fills(from, queues);
  read_graphs(from, queues);
  read_synchronization(from, queues);
  read_page_faults(from, queues);
}

}  // namespace timeloom::import::nsys
