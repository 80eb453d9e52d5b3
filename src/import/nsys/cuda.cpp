// The CUPTI_ACTIVITY_KIND_ and CUDA_UM_ tables.
#include <array>

#include "base/format.h"
#include "import/nsys/export.h"
#include "trace/standard_types.h"

namespace timeloom::import::nsys {
namespace {

using Cell = Rows::Cell;
using trace::number;
using trace::TrackId;

constexpr const char* cuda = "cuda";
constexpr const char* calls_table = "CUPTI_ACTIVITY_KIND_RUNTIME";
constexpr const char* kernels_table = "CUPTI_ACTIVITY_KIND_KERNEL";
constexpr const char* copies_table = "CUPTI_ACTIVITY_KIND_MEMCPY";
constexpr const char* fills_table = "CUPTI_ACTIVITY_KIND_MEMSET";
// CUPTI's word for "no stream" and "no event".
constexpr uint64_t invalid_id = UINT32_MAX;

// Old exports have no ENUM_ tables, and the numbers have never changed.
constexpr std::array copy_kinds = {"Unknown", "Host-to-Device", "Device-to-Host", "Host-to-Array", "Array-to-Host", "Array-to-Array",
    "Array-to-Device", "Device-to-Array", "Device-to-Device", "Host-to-Host", "Peer-to-Peer", "Unified Host-to-Device",
    "Unified Device-to-Host", "Unified Device-to-Device"};
constexpr std::array memory_kinds = {"Pageable", "Pinned", "Device", "Array", "Managed", "Device Static", "Managed Static"};
constexpr std::array migration_causes = {"Unknown", "User prefetch", "Page fault", "Speculative prefetch", "Eviction", "Access counters"};
constexpr std::array sync_kinds = {"Unknown", "Event sync", "Stream wait sync", "Stream sync", "Context sync"};

class Queues {
 public:
  explicit Queues(Export& from) : from_(from) {
    for (Rows rows = from.database().select("TARGET_INFO_CUDA_DEVICE"); rows.next();) {
      if (const std::optional<int64_t> gpu = rows.exact(rows.cell("gpuId"))) {
        gpus_[{rows.natural(rows.cell("pid")), rows.integer(rows.cell("cudaId"))}] = *gpu;
      }
    }
    for (Rows rows = from.database().select("TARGET_INFO_GPU"); rows.next();) {
      trace::Track& device = known_devices_[rows.integer(rows.cell("id"))];
      device.name = rows.text(rows.cell("name"));
      for (const auto& [column, key] : {std::pair("busLocation", "pci"), {"totalMemory", "memory_bytes"}, {"smCount", "multiprocessors"},
                                        {"memoryBandwidth", "memory_bandwidth"}, {"clockRate", "clock_hz"}, {"chipName", "chip"}}) {
        if (!rows.text(rows.cell(column)).empty()) device.attributes.set(key, rows.text(rows.cell(column)));
      }
    }
    for (Rows rows = from.database().select("TARGET_INFO_CUDA_STREAM"); rows.next();) {
      stream_flags_[{rows.natural(rows.cell("processId")), rows.integer(rows.cell("streamId"))}] = rows.integer(rows.cell("flag"));
    }
  }

  // Finds the columns of the table that find() will be asked about.
  void prepare(const EventTable& table) {
    const std::array names = {"globalPid", "deviceId", "contextId", "greenContextId", "streamId"};
    for (size_t i = 0; i < names.size(); ++i) cells_[i] = table.cell(names[i]);
  }

  TrackId find(const Rows& row) {
    Key key{};
    for (size_t i = 0; i < key.size(); ++i) key[i] = row.integer(cells_[i]);
    const auto [found, is_new] = queues_.try_emplace(key);
    if (is_new) found->second = add_queue(key);
    return found->second;
  }

 private:
  using Key = std::array<int64_t, 5>;

  TrackId add_queue(const Key& key) {
    const auto [global_pid, index, context, green_context, stream] = key;
    const uint64_t pid = Export::pid_of(static_cast<uint64_t>(global_pid));
    trace::Track queue{trace::track_kind::queue, "", device(pid, index), from_.process(static_cast<uint64_t>(global_pid))};
    queue.attributes.set("device_index", index).set("context", context);
    if (green_context != 0) queue.attributes.set("green_context", green_context);
    if (static_cast<uint32_t>(stream) != invalid_id) {
      queue.name = text("Stream {}", stream);
      queue.attributes.set("stream", stream);
    }
    constexpr std::array stream_kinds = {"", "blocking", "non-blocking", "null"};
    if (const int64_t flag = stream_flags_[{pid, stream}]; flag >= 1 && flag <= 3) {
      queue.attributes.set("stream_kind", stream_kinds[static_cast<size_t>(flag)]);
    }
    return from_.writer().add_track(std::move(queue));
  }

  // Each process numbers the devices that it may see from 0.
  TrackId device(uint64_t pid, int64_t index) {
    const int64_t gpu = gpus_.try_emplace({pid, index}, index).first->second;
    const auto [found, is_new] = devices_.try_emplace(gpu);
    if (is_new) {
      trace::Track track = known_devices_[gpu];
      track.kind = trace::track_kind::device;
      track.parent = from_.host();
      track.attributes.set("index", gpu);
      found->second = from_.writer().add_track(std::move(track));
    }
    return found->second;
  }

  Export& from_;
  std::array<Cell, 5> cells_;
  std::map<std::pair<uint64_t, int64_t>, int64_t> gpus_;
  std::map<std::pair<uint64_t, int64_t>, int64_t> stream_flags_;
  std::map<int64_t, trace::Track> known_devices_;
  std::map<int64_t, TrackId> devices_;
  std::map<Key, TrackId> queues_;
};

// A table of work on queues.
class QueueTable : public EventTable {
 public:
  QueueTable(Export& from, Queues& queues, const char* table, std::initializer_list<const char*> required)
      : EventTable(from, table, cuda, required), writer_(from.writer()), queues_(queues), correlation_(cell("correlationId")) {
    queues.prepare(*this);
  }

  trace::Event on_queue(trace::StringId name) { return event(queues_.find(row()), name); }
  uint64_t correlation() const { return row().natural(correlation_); }
  uint64_t operator[](Cell column) const { return row().natural(column); }

  trace::StringId label(Cell column, std::span<const char* const> labels) {
    if (row().is_null(column)) return trace::StringId::empty;
    return writer_.intern((*this)[column] < labels.size() ? labels[(*this)[column]] : "Unknown");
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
      trace::Type type = trace::api_call_type(cuda, is_driver ? "driver call" : "runtime call");
      if (waits) type.roles.emplace_back(trace::role::wait);
      types[{is_driver, waits}] = writer.declare(type);
    }
  }
  bool has_launches = false;
  while (table.next()) {
    const Rows& row = table.row();
    const std::string_view called = trace::api_name(from.text_of(row, name));
    has_launches |= called.find("LaunchKernel") != std::string_view::npos;
    writer.add(types[{row.integer(kind) == 1, called.find("Synchronize") != std::string_view::npos}],
               table.event(from.thread(row.natural(thread)), writer.intern(called)), {row.natural(correlation), row.natural(result)});
  }
  if (has_launches && !from.database().has(kernels_table) && !from.database().has("CUPTI_ACTIVITY_KIND_GRAPH_TRACE")) {
    from.report({"table_missing",
                 text("The export has kernel launches but no table {}. Export it again with all tables. If the "
                      "program crashed, its kernels were never recorded.", kernels_table), cuda});
  }
}

void read_kernels(Export& from, Queues& queues) {
  trace::Writer& writer = from.writer();
  QueueTable table(from, queues, kernels_table, {"end", "demangledName"});
  const Cell name = table.cell("demangledName"), base_name = table.cell("shortName"), mangled_name = table.cell("mangledName");
  const Cell graph_node = table.cell("graphNodeId");
  std::vector<Cell> sizes;
  for (const char* column : {"gridX", "gridY", "gridZ", "blockX", "blockY", "blockZ", "registersPerThread", "staticSharedMemory",
                             "dynamicSharedMemory", "localMemoryPerThread"}) {
    sizes.push_back(table.cell(column));
  }
  const trace::TypeId compute = writer.declare(trace::kernel_type(cuda, false));
  const trace::TypeId collective = writer.declare(trace::kernel_type(cuda, true));
  std::vector<uint64_t> values;
  while (table.next()) {
    const std::string_view full_name = from.text_of(table.row(), name);
    values = {table.correlation(), number(from.string(table.row(), base_name)), number(from.string(table.row(), mangled_name))};
    for (const Cell size : sizes) values.push_back(table[size]);
    values.push_back(table[graph_node]);
    writer.add(trace::is_collective_kernel(full_name) ? collective : compute, table.on_queue(writer.intern(full_name)), values.data());
  }
}

void read_copies(Export& from, Queues& queues) {
  QueueTable table(from, queues, copies_table, {"end", "bytes", "copyKind"});
  const Cell bytes = table.cell("bytes"), kind = table.cell("copyKind"), source = table.cell("srcKind"), destination = table.cell("dstKind");
  const Cell address = table.cell("virtualAddress"), cause = table.cell("migrationCause"), graph_node = table.cell("graphNodeId");
  const trace::TypeId type = from.writer().declare(trace::copy_type(cuda));
  while (table.next()) {
    from.writer().add(type, table.on_queue(table.label(kind, copy_kinds)),
                      {table.correlation(), table[bytes], number(table.label(source, memory_kinds)), number(table.label(destination, memory_kinds)),
                       table[address], number(table.label(cause, migration_causes)), table[graph_node]});
  }
}

void read_fills(Export& from, Queues& queues) {
  QueueTable table(from, queues, fills_table, {"end", "bytes"});
  const Cell bytes = table.cell("bytes"), memory = table.cell("memKind"), value = table.cell("value"), graph_node = table.cell("graphNodeId");
  const trace::TypeId type = from.writer().declare(trace::fill_type(cuda));
  while (table.next()) {
    from.writer().add(type, table.on_queue(from.writer().intern("memset")),
                      {table.correlation(), table[bytes], number(table.label(memory, memory_kinds)), table[value], table[graph_node]});
  }
}

void read_graphs(Export& from, Queues& queues) {
  QueueTable table(from, queues, "CUPTI_ACTIVITY_KIND_GRAPH_TRACE", {"end"});
  const Cell graph = table.cell("graphId"), executable = table.cell("graphExecId");
  const trace::TypeId type = from.writer().declare(trace::graph_type(cuda));
  while (table.next()) {
    from.writer().add(type, table.on_queue(from.writer().intern(text("Graph {}", table[graph]))), {table.correlation(), table[graph], table[executable]});
  }
}

void read_synchronization(Export& from, Queues& queues) {
  trace::Writer& writer = from.writer();
  for (const bool is_wait : {true, false}) {
    QueueTable table(from, queues, is_wait ? "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION" : "CUPTI_ACTIVITY_KIND_CUDA_EVENT", {});
    const Cell kind = table.cell("syncType"), event = table.cell("eventId"), use = table.cell("eventSyncId");
    const trace::TypeId type = writer.declare(is_wait ? trace::synchronization_type(cuda) : trace::event_record_type(cuda));
    const auto id = [&table](Cell column) { return table[column] == invalid_id ? 0 : table[column]; };
    while (table.next()) {
      writer.add(type, table.on_queue(is_wait ? table.label(kind, sync_kinds) : writer.intern("Event record")), {table.correlation(), id(event), id(use)});
    }
  }
}

void read_page_faults(Export& from, Queues& queues) {
  trace::Writer& writer = from.writer();
  EventTable host(from, "CUDA_UM_CPU_PAGE_FAULT_EVENTS", cuda, {"address"});
  const Cell process = host.cell("globalPid"), host_address = host.cell("address"), instruction = host.cell("CpuInstruction");
  const trace::TypeId host_type = writer.declare(trace::page_fault_type(cuda, false));
  while (host.next()) {
    const Rows& row = host.row();
    writer.add(host_type, host.event(from.process(row.natural(process)), from.string(row, instruction)), {row.natural(host_address), 1});
  }
  QueueTable device(from, queues, "CUDA_UM_GPU_PAGE_FAULT_EVENTS", {"address", "numberOfPageFaults"});
  const Cell address = device.cell("address"), faults = device.cell("numberOfPageFaults");
  const trace::TypeId device_type = writer.declare(trace::page_fault_type(cuda, true));
  while (device.next()) writer.add(device_type, device.on_queue(writer.intern("Page fault")), {device[address], device[faults]});
}

void count_work_without_launch(Export& from) {
  const Database& database = from.database();
  const std::string launches = database.has(calls_table)
      ? text("SELECT (globalTid >> 24) || ':' || correlationId AS launch FROM {} WHERE launch NOT NULL", calls_table) : "SELECT ''";
  for (const char* table : {kernels_table, copies_table, fills_table}) {
    // The driver migrates unified memory by itself.
    const int64_t count = !database.has(table) ? 0 : database.number(
        text("SELECT count(*) FROM {} WHERE coalesce((globalPid >> 24) || ':' || correlationId, '-') NOT IN ({}) {}", table, launches,
             table == copies_table ? "AND copyKind < 11" : ""));
    if (count == 0) continue;
    from.report({"work_without_launch",
                 text("GPU operations with no launch call in {}: {{count}}. They count in the GPU tables, but not in those of "
                      "launches or ranges. It happens when a capture starts with work already queued.", calls_table),
                 cuda, false, static_cast<uint64_t>(count)});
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
  count_work_without_launch(from);
}

}  // namespace timeloom::import::nsys
