// Feeds a recording from a real GPU through the stand-ins, as CUPTI's records.
//
// Usage: cuda_replay export FILE PID BASE [KERNELS]    one process of a SQLite export, with time 0 at BASE
//        cuda_replay raw FILE                          what TIMELOOM_CUPTI_DUMP wrote
// With KERNELS, only kernels and their launches are fed: over and over, up to that many, or once for 0.
#include <sqlite3.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <set>
#include <vector>

#include "gpu.h"
#include "stand_in/stand_in.h"

namespace {

using stand_in::Record;

std::vector<Record> records;
sqlite3* database = nullptr;
uint64_t pid = 0;

const char* lasting(const std::string& text) {
  static auto& all = *new std::set<std::string>;
  return all.insert(text).first->c_str();
}

// A column that is null, or that this schema lacks, is 0 or "".
struct Row {
  std::map<std::string, std::string> cells;

  std::string text(const char* name) const { return cells.contains(name) ? cells.at(name) : ""; }
  uint64_t wide(const char* name) const { return std::strtoull(text(name).c_str(), nullptr, 10); }
  uint32_t operator[](const char* name) const { return static_cast<uint32_t>(wide(name)); }
};

void each(const std::string& query, const std::function<void(const Row&)>& visit) {
  sqlite3_stmt* statement = nullptr;
  sqlite3_prepare_v2(database, query.c_str(), -1, &statement, nullptr);
  while (statement != nullptr && sqlite3_step(statement) == SQLITE_ROW) {
    Row row;
    for (int i = 0; i < sqlite3_column_count(statement); ++i) {
      const auto* value = reinterpret_cast<const char*>(sqlite3_column_text(statement, i));
      if (value != nullptr) row.cells[sqlite3_column_name(statement, i)] = value;
    }
    const uint64_t owner = (row.wide("globalPid") | row.wide("globalTid")) >> 24 & 0xffffff;
    if (owner + row.wide("processId") == pid) visit(row);
  }
  sqlite3_finalize(statement);
}

template <class Struct>
void add_work(Struct work, const Row& row) {
  work.start = row.wide("start");
  work.end = row.wide("end");
  work.deviceId = row["deviceId"];
  work.contextId = row["contextId"];
  work.streamId = row["streamId"];
  work.correlationId = row["correlationId"];
  records.emplace_back(work);
}

uint8_t memory_kind(const Row& row, const char* column) { return static_cast<uint8_t>(row[column] + 1); }

void read_kernel(const Row& row) {
  CUpti_ActivityKernel9 kernel{.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL};
  kernel.name = lasting(row.text("value"));
  kernel.registersPerThread = static_cast<uint16_t>(row["registersPerThread"]);
  kernel.localMemoryPerThread = row["localMemoryPerThread"];
  kernel.graphNodeId = row.wide("graphNodeId");
  for (const auto& [field, column] : {std::pair(&kernel.gridX, "gridX"),
                                      {&kernel.gridY, "gridY"},
                                      {&kernel.gridZ, "gridZ"},
                                      {&kernel.blockX, "blockX"},
                                      {&kernel.blockY, "blockY"},
                                      {&kernel.blockZ, "blockZ"},
                                      {&kernel.staticSharedMemory, "staticSharedMemory"},
                                      {&kernel.dynamicSharedMemory, "dynamicSharedMemory"}}) {
    *field = static_cast<int32_t>(row[column]);
  }
  add_work(kernel, row);
}

void read_copy(const Row& row) {
  constexpr uint32_t migration_to_device = 11;
  if (row["copyKind"] < migration_to_device) {
    return add_work(
        CUpti_ActivityMemcpy6{CUPTI_ACTIVITY_KIND_MEMCPY, static_cast<uint8_t>(row["copyKind"]),
                              memory_kind(row, "srcKind"), memory_kind(row, "dstKind"), 0, row.wide("bytes")},
        row);
  }
  records.emplace_back(CUpti_ActivityUnifiedMemoryCounter3{
      CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER,
      row["copyKind"] == migration_to_device ? CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD
                                             : CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH,
      row.wide("bytes"), row.wide("start"), row.wide("end"), row.wide("virtualAddress"), row["deviceId"],
      row["deviceId"], 0, 0, row["migrationCause"]});
}

void read_export(bool only_kernels) {
  const std::string from = "SELECT * FROM CUPTI_ACTIVITY_KIND_";
  each(from + "KERNEL JOIN StringIds ON id = mangledName", read_kernel);
  each(from + "RUNTIME JOIN StringIds ON id = nameId", [only_kernels](const Row& row) {
    const auto [kind, id] = stand_in_tool->find_call(row.text("value"));
    if (only_kernels && row.text("value").find("Launch") == std::string::npos) return;
    records.emplace_back(CUpti_ActivityAPI{kind, id, row.wide("start"), row.wide("end"), 0,
                                           row["globalTid"] & 0xffffff, row["correlationId"],
                                           row["returnValue"]});
  });
  if (only_kernels) return;
  each(from + "MEMCPY", read_copy);
  each(from + "MEMSET", [](const Row& row) {
    add_work(CUpti_ActivityMemset4{.kind = CUPTI_ACTIVITY_KIND_MEMSET,
                                   .value = row["value"],
                                   .bytes = row.wide("bytes"),
                                   .memoryKind = memory_kind(row, "memKind")},
             row);
  });
  each(from + "GRAPH_TRACE", [](const Row& row) {
    add_work(
        CUpti_ActivityGraphTrace2{.kind = CUPTI_ACTIVITY_KIND_GRAPH_TRACE, .graphId = row["graphExecId"]},
        row);
  });
  each(from + "SYNCHRONIZATION", [](const Row& row) {
    records.emplace_back(CUpti_ActivitySynchronization2{
        CUPTI_ACTIVITY_KIND_SYNCHRONIZATION, static_cast<CUpti_ActivitySynchronizationType>(row["syncType"]),
        row.wide("start"), row.wide("end"), row["correlationId"], row["contextId"], row["streamId"],
        row["eventId"], row.wide("eventSyncId")});
  });
}

uint64_t start_of(Record record) { return record.times()[0] != nullptr ? *record.times()[0] : 0; }

void read_raw(const char* path) {
  std::ifstream file(path, std::ios::binary);
  for (std::array<uint32_t, 4> sizes{}; file.read(reinterpret_cast<char*>(sizes.data()), sizeof sizes);) {
    std::string bytes(sizes[1] + sizes[2], '\0');
    file.read(bytes.data(), static_cast<std::streamsize>(bytes.size()));
    Record& record = records.emplace_back();
    memcpy(record.bytes.data(), bytes.data(), std::min<size_t>(sizes[1], sizeof record));
    if (record.name() != nullptr) *record.name() = lasting(bytes.substr(sizes[1]));
    if (record.kind() == CUPTI_ACTIVITY_KIND_OVERHEAD) {
      record.as<CUpti_ActivityOverhead3>().overheadData = nullptr;
    }
  }
}

void feed(uint64_t shift, uint32_t more_ids) {
  for (Record record : records) {
    record.map_times([shift](uint64_t time) { return time + shift; });
    if (record.kind() == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
      record.as<CUpti_ActivityKernel9>().correlationId += more_ids;
    } else if (more_ids != 0) {
      record.as<CUpti_ActivityAPI>().correlationId += more_ids;
    }
    stand_in_tool->add(record, 0);
  }
}

void feed_repeatedly(uint64_t base, uint64_t wanted) {
  std::set<uint32_t> ids;
  uint64_t kernels = 0;
  for (Record& record : records) {
    const bool is_kernel = record.kind() == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
    kernels += is_kernel ? 1 : 0;
    ids.insert(is_kernel ? record.as<CUpti_ActivityKernel9>().correlationId
                         : record.as<CUpti_ActivityAPI>().correlationId);
  }
  const uint64_t length = start_of(records.back()) - start_of(records.front()) + millisecond;
  for (uint32_t round = 0; round == 0 || round * kernels < wanted; ++round) {
    feed(base + round * length, round * (*ids.rbegin() - *ids.begin() + 1));
  }
}

}  // namespace

int main(int argc, char** argv) {
  check(cuInit(0));
  if (argc < 3 || stand_in_tool == nullptr) return 2;
  if (argv[1] == std::string("raw")) {
    read_raw(argv[2]);
    uint64_t first = UINT64_MAX;
    for (const Record& record : records) first = std::min(first, start_of(record) - 1);
    feed(stand_in::now() - first, 0);
    return 0;
  }
  sqlite3_open_v2((std::string("file:") + argv[2] + "?immutable=1").c_str(), &database,
                  SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, nullptr);
  pid = std::stoull(argv[3]);
  read_export(argc > 5);
  std::ranges::stable_sort(records, {}, start_of);
  const auto base = static_cast<uint64_t>(std::stoll(argv[4]));
  argc > 5 ? feed_repeatedly(base, std::stoull(argv[5])) : feed(base, 0);
  // Its own peak of memory, which the recorder's would hide.
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("VmHWM:")) std::printf("%lu\n", std::stoul(line.substr(6)));
  }
}
