// The CSV files of rocprofv3, of the older rocprof, and of ROCm Compute Profiler's counters.
#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "import/amd/records.h"
#include "import/csv.h"
#include "import/formats.h"
#include "import/window.h"

namespace timeloom::import::amd {
namespace {

using Column = std::optional<size_t>;

// In the order that they are read: calls tell which process a thread is of.
enum class Kind : uint8_t {
  agents,
  calls,
  kernels,
  copies,
  allocations,
  counters,
  scratch,
  statistics,
  nameless,
  unknown
};

Kind kind_of(const CsvRows& rows) {
  const auto has = [&rows](std::initializer_list<std::string_view> names) {
    return rows.column(names).has_value();
  };
  if (has({"kernelname"}) && has({"countername"})) return Kind::counters;
  if (has({"kernelname"}) && has({"dispatchid", "index", "starttimestamp", "endtimestamp"})) {
    return Kind::kernels;
  }
  if (has({"function"}) && has({"domain"})) return Kind::calls;
  if (has({"direction"}) && has({"sourceagentid", "starttimestamp"})) return Kind::copies;
  if (has({"allocflags", "allocationflags"})) return Kind::scratch;
  if (has({"operation"}) && has({"allocationsize"})) return Kind::allocations;
  if (has({"logicalnodeid"}) && has({"agenttype"})) return Kind::agents;
  if (has({"starttimestamp"}) && has({"correlationid"})) return Kind::nameless;
  return has({"totaldurationns"}) && has({"calls"}) ? Kind::statistics : Kind::unknown;
}

bool is_header(const CsvRows& rows) { return kind_of(rows) != Kind::unknown; }

// What one recording's files share.
struct Family {
  Builder& builder;
  Records records{builder};
  std::map<int64_t, int64_t> processes_by_thread;
  // By default a file's name starts with it.
  std::optional<int64_t> pid;
};

class File {
 public:
  File(const Input& input, Family& family)
      : name_(input.name), family_(family), window_(input, Source::As::text, family.builder) {
    rows_.find_header(is_header);
    if (kind() != Kind::nameless) return;
    throw Error(
        text("{} looks like a trace of rocprofv3, but has no column Kernel_Name, Direction, or Domain and "
             "Function, so its rows have no name. Use the file as the profiler wrote it.",
             name_));
  }

  Kind kind() const { return kind_of(rows_); }

  void read() {
    switch (kind()) {
      case Kind::agents:
        return read_agents();
      case Kind::calls:
        return read_calls();
      case Kind::kernels:
      case Kind::counters:
        return read_dispatches();
      case Kind::copies:
      case Kind::allocations:
        return read_memory();
      default:
        while (rows_.next()) {
          family_.builder.skip(kind() == Kind::scratch ? "Events of scratch memory"
                                                       : "Rows of rocprofv3's summaries");
        }
    }
  }

 private:
  Column column(std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) used_.insert(rows_.column({name}));
    return rows_.column(names);
  }
  uint64_t natural(Column place) const { return static_cast<uint64_t>(rows_.integer(place).value_or(0)); }

  void find_common_columns(bool needs_times) {
    start_ = column({"starttimestamp", "beginns"});
    end_ = column({"endtimestamp", "endns"});
    pid_ = column({"processid", "pid"});
    tid_ = column({"threadid", "tid"});
    correlation_ = column({"correlationid"});
    agent_ = column({"agentid", "gpuid"});
    queue_ = column({"queueid"});
    stream_ = column({"streamid"});
    title_ = column({"kernelname", "domain", "direction", "operation"});
    if (!needs_times || (start_ && end_)) return;
    throw Error(text("{} has no column {}, so its rows have no time. Use the file as the profiler wrote it.",
                     name_, start_ ? "End_Timestamp" : "Start_Timestamp"));
  }

  void complain(const char* name, const std::string& what) {
    const uint64_t line = first_lines_.try_emplace(what, rows_.line()).first->second;
    family_.builder.report({name,
                            text("Rows of {} {}: {{count}}. The first is on line {}. Use the file as the "
                                 "profiler wrote it.",
                                 name_, what, line),
                            trace::all_sources});
  }

  // The next row that has its times.
  bool next() {
    while (rows_.next()) {
      const std::optional<int64_t> start = rows_.integer(start_), end = rows_.integer(end_);
      const size_t needed = std::ranges::max(used_).value_or(0) + 1;
      bool has_more = false;
      for (size_t i = rows_.header().size(); i < rows_.size(); ++i) has_more |= !rows_[i].empty();
      if (rows_.size() < needed || has_more) {
        complain("rows_malformed", "that are left out, as they have fewer or more cells than the header");
      } else if (rows_[title_].empty() || lower_case(rows_[0]) == "total") {
        complain("rows_malformed", "that are left out, as they have no name or are a total");
      } else if (start_ && (!start || !end)) {
        complain("untimed_records", "that are left out, as a time of theirs is no number");
      } else {
        if (rows_[start_].find_first_of("Ee") != std::string_view::npos && start.value_or(0) % 1000 == 0) {
          complain("times_rounded", "whose times a spreadsheet has rounded to a few digits, as in 8.1E+14");
        }
        time_ = {start.value_or(0), end.value_or(0)};
        return true;
      }
    }
    return false;
  }

  Work work() {
    std::optional<int64_t> pid = rows_.integer(pid_);
    if (const std::optional<int64_t> tid = rows_.integer(tid_); tid && !pid) {
      const auto known = family_.processes_by_thread.find(*tid);
      pid = known != family_.processes_by_thread.end() ? known->second : family_.pid.value_or(*tid);
    }
    if (!family_.pid) family_.pid = pid;
    return {pid ? pid : family_.pid,
            number_in(rows_[agent_]),
            number_in(rows_[queue_]),
            rows_.integer(stream_),
            time_,
            natural(correlation_)};
  }

  void read_agents() {
    const Column id = column({"logicalnodeid"}), name = column({"productname"}), chip = column({"name"});
    const Column units = column({"cucount"});
    while (rows_.next()) {
      trace::Track& device = family_.builder.tracks().device_facts(number_in(rows_[id]));
      device.name = rows_[name];
      device.attributes.set("chip", rows_[chip]).set("multiprocessors", rows_[units]);
    }
  }

  void read_calls() {
    find_common_columns(true);
    const Column domain = column({"domain"}), name = column({"function"});
    while (next()) {
      const ThreadKey thread = {rows_.integer(pid_).value_or(family_.pid.value_or(0)),
                                rows_.integer(tid_).value_or(0)};
      family_.processes_by_thread[thread.tid] = thread.pid;
      if (!family_.pid) family_.pid = thread.pid;
      family_.records.add_region(rows_[domain], rows_[name], thread, time_, natural(correlation_));
    }
  }

  // Any column that says nothing else of a dispatch is a counter.
  std::vector<size_t> counter_columns() {
    column({"kind",        "guid",       "kernelid",   "sgprcount", "sgpr",     "accumvgprcount",
            "accumvgpr",   "wavesize",   "queueindex", "fbar",      "sig",      "obj",
            "dispatchns",  "completens", "durationns", "duration",  "xccindex", "graphexecid",
            "graphnodeid", "node"});
    std::vector<size_t> counters;
    for (size_t i = 0; i < rows_.header().size() && !rows_.column({"kind"}) && kind() == Kind::kernels; ++i) {
      const std::string name = lower_case(rows_.header()[i]);
      const bool is_repeat = name.starts_with("wave_size_") || name.starts_with("correlation_id_") ||
                             name.starts_with("xcc_index_");
      if (!used_.contains(i) && !name.empty() && !is_repeat) counters.push_back(i);
    }
    return counters;
  }

  void read_dispatches() {
    const Column name = column({"kernelname"}), id = column({"dispatchid", "index"});
    const std::array grid = {column({"gridsizex", "gridsize", "grd"}), column({"gridsizey"}),
                             column({"gridsizez"})};
    const std::array block = {column({"workgroupsizex", "workgroupsize", "wgr"}), column({"workgroupsizey"}),
                              column({"workgroupsizez"})};
    const Column registers = column({"vgprcount", "archvgpr", "vgpr"});
    const Column shared = column({"ldsblocksize", "groupsegmentsize", "ldsperworkgroup", "lds"});
    const Column scratch = column({"scratchsize", "privatesegmentsize", "scratchperworkitem", "scr"});
    const Column counter = column({"countername"}), value = column({"countervalue"});
    find_common_columns(false);
    const std::vector<size_t> counters = counter_columns();
    if (!counter && counters.empty()) find_common_columns(true);
    while (next()) {
      Dispatch dispatch = {work(), {}, {}, natural(registers), natural(shared), natural(scratch)};
      for (size_t i = 0; i < grid.size(); ++i) {
        dispatch.grid[i] = grid[i] ? natural(grid[i]) : 1;
        dispatch.block[i] = block[i] ? natural(block[i]) : 1;
      }
      dispatch.grid = in_workgroups(dispatch.grid, dispatch.block);
      const auto add_counter = [&](std::string_view counter_name, Column place) {
        const std::optional<double> measured = rows_.real(place);
        if (!measured) {
          return complain("rows_malformed", "with a counter that is left out, as it is no number");
        }
        const auto identity = rows_.integer(id).value_or(static_cast<int64_t>(dispatch.work.correlation));
        family_.records.add_counter(dispatch, identity, rows_[name], counter_name, *measured);
      };
      if (counter) add_counter(rows_[counter], value);
      for (const size_t place : counters) add_counter(rows_.header()[place], place);
      if (!counter && counters.empty()) family_.records.add_kernel(dispatch, rows_[name]);
    }
  }

  void read_memory() {
    find_common_columns(true);
    const Column name = column({"direction", "operation"}),
                 bytes = column({"allocationsize", "bytes", "size"});
    const Column source = column({"sourceagentid"}), destination = column({"destinationagentid"});
    const Column address = column({"address"});
    const bool is_of_copies = kind() == Kind::copies;
    while (next()) {
      Work place = work();
      if (is_of_copies) {
        place.agent =
            Records::agent_of_copy(rows_[name], number_in(rows_[source]), number_in(rows_[destination]));
        family_.records.add_copy(place, rows_[name], natural(bytes));
      } else {
        std::string_view digits = rows_[address];
        family_.records.add_allocation(place, lower_case(rows_[name]).ends_with("free"),
                                       take_hexadecimal(digits).value_or(0), natural(bytes));
      }
    }
    if (!is_of_copies || bytes) return;
    family_.builder.report(
        {"sizes_missing",
         text("{} has no sizes, so its copies show 0 bytes. rocprofv3's JSON and rocpd have them.", name_),
         "cuda", false});
  }

  std::string name_;
  Family& family_;
  Window window_;
  CsvRows rows_{[this] { return window_.line(); }};
  std::set<Column> used_ = {std::nullopt};
  Column start_, end_, pid_, tid_, correlation_, agent_, queue_, stream_, title_;
  trace::Interval time_{0, 0};
  std::map<std::string, uint64_t> first_lines_;
};

}  // namespace

bool is_csv(std::string_view start) {
  return CsvRows([&start]() -> std::optional<std::string_view> {
           if (start.empty()) return std::nullopt;
           const std::string_view line = start.substr(0, start.find_first_of("\r\n"));
           start.remove_prefix(std::min(line.size() + 1, start.size()));
           return line;
         })
      .find_header(is_header);
}

// rocprofv3 names its files PREFIX_KIND.csv.
std::string csv_family(const std::string& name) {
  const std::string base = "_" + lower_case(base_name(name));
  size_t cut = 0;
  for (const char* kind : {"_kernel_", "_hip_", "_hsa_", "_marker_", "_memory_", "_scratch_", "_counter_",
                           "_agent_", "_rccl_", "_rocdecode_", "_rocjpeg_", "_domain_", "_regions_"}) {
    if (const size_t at = base.rfind(kind); at != std::string::npos) cut = std::max(cut, at + 1);
  }
  if (const size_t at = base.rfind("_scratch_memory_"); at != std::string::npos) cut = at + 1;
  return folder_of(name) + "/" + (cut > 0 ? base.substr(0, cut - 1) : base);
}

void convert_csv(std::span<const Input> inputs, Builder& builder) {
  builder.run().set("imported_from", "rocprof CSV");
  Family family{builder};
  family.pid = parse_integer(split(base_name(inputs[0].name), '_')[0]);
  std::vector<std::pair<Kind, const Input*>> files;
  for (const Input& input : inputs) files.emplace_back(File(input, family).kind(), &input);
  std::ranges::sort(files);
  if (std::ranges::all_of(files, [](const auto& file) {
        return file.first == Kind::agents || file.first >= Kind::scratch;
      })) {
    throw Error(
        text("{} is of rocprofv3, but has no calls, kernels, copies or counters. Name its folder, or a file "
             "such as kernel_trace.csv.",
             inputs[0].name));
  }
  for (const auto& [kind, input] : files) File(*input, family).read();
  family.records.finish();
}

}  // namespace timeloom::import::amd
