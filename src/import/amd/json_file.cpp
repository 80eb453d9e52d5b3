// The JSON of rocprofv3: for each process, tables of names and then arrays of records that point into them.
#include <set>

#include "base/decimal.h"
#include "base/format.h"
#include "base/text.h"
#include "import/amd/records.h"
#include "import/formats.h"
#include "import/json_stream.h"

namespace timeloom::import::amd {
namespace {

constexpr std::string_view top_key = "rocprofiler-sdk-tool";

// The plain values of a record, however deep, by their own name and that of their object.
class Flat {
 public:
  struct Item {
    std::string_view parent;
    std::string_view key;
    std::string_view value;
  };

  void read(JsonCursor& cursor) {
    items_.clear();
    read(cursor, "", "", 0);
  }

  const std::vector<Item>& items() const { return items_; }
  std::string_view text(std::string_view key, std::string_view parent = "") const {
    for (const Item& item : items_) {
      if (item.key == key && (parent.empty() || item.parent == parent)) return item.value;
    }
    return {};
  }
  int64_t integer(std::string_view key, std::string_view parent = "") const {
    return parse_decimal(text(key, parent)).value_or(0);
  }
  uint64_t natural(std::string_view key, std::string_view parent = "") const {
    return static_cast<uint64_t>(integer(key, parent));
  }

 private:
  void read(JsonCursor& cursor, std::string_view parent, std::string_view key, int depth) {
    constexpr int deepest = 6;
    if (cursor.peek() == '{' && depth < deepest) {
      // An id is an object with one handle.
      cursor.members([&](std::string_view inner) {
        inner == "handle" ? read(cursor, parent, key, depth + 1) : read(cursor, key, inner, depth + 1);
      });
    } else if (cursor.peek() == '[' && depth < deepest) {
      cursor.items([&] { read(cursor, parent, key, depth + 1); });
    } else {
      items_.push_back({parent, key, cursor.value().bytes});
    }
  }

  std::vector<Item> items_;
};

struct Process {
  struct Symbol {
    std::string name;
    uint64_t registers = 0;
  };

  int64_t pid = 0;
  std::vector<std::string> command;
  std::map<int64_t, int64_t> agents;
  std::unordered_map<int64_t, Symbol> kernels;
  std::map<std::string, std::string, std::less<>> counters;
  // By kind: its name, and then those of its operations.
  std::vector<std::vector<std::string>> kinds;
  std::unordered_map<uint64_t, uint32_t> messages;
  std::set<std::string> tables;
  // Arrays that came before the tables, as after `jq -S`, and wait for a second pass.
  std::set<std::string> deferred;
};

class Reader {
 public:
  Reader(const Input& input, Builder& builder) : input_(input), builder_(builder), records_(builder) {}

  void read() {
    pass(false);
    if (std::ranges::any_of(processes_, [](const Process& process) { return !process.deferred.empty(); })) {
      pass(true);
    }
    for (const Process& process : processes_) {
      describe_process(builder_.tracks().process_facts(process.pid), process.command);
    }
    records_.finish();
  }

 private:
  void pass(bool is_second) {
    JsonStream stream(input_, builder_);
    stream_ = &stream;
    size_t index = 0;
    const auto read_process = [&] {
      if (index == processes_.size()) processes_.emplace_back();
      process_ = &processes_[index++];
      stream.members([&](const std::string& key) { read_member(key, is_second); });
    };
    stream.run([&] {
      stream.members([&](const std::string& key) {
        if (key != top_key) return void(stream.skip());
        stream.peek() == '{' ? read_process() : stream.items(read_process);
      });
    });
    stream_ = nullptr;
  }

  void each(const std::function<void(const Flat&)>& visit) {
    if (!stream_->take('[')) return void(stream_->skip());
    Flat flat;
    if (!stream_->objects([&flat](JsonCursor& cursor) { flat.read(cursor); }, [&] { visit(flat); })) {
      stream_->fail(JsonFailure::ended);
    }
  }

  void read_member(const std::string& key, bool is_second) {
    static const std::set<std::string> needed = {"agents", "counters", "kernel_symbols", "metadata",
                                                 "strings"};
    if (key == "buffer_records" || key == "callback_records") {
      if (!is_second && process_->tables != needed) process_->deferred.insert(key);
      if (is_second != process_->deferred.contains(key)) return void(stream_->skip());
      return stream_->members([this](const std::string& array) { read_records(array); });
    }
    if (is_second || !needed.contains(key)) return void(stream_->skip());
    process_->tables.insert(key);
    if (key == "metadata" || key == "strings") {
      return stream_->members([this](const std::string& inner) { read_inner_table(inner); });
    }
    each([&](const Flat& flat) {
      if (key == "counters") process_->counters[std::string(flat.text("id"))] = flat.text("name");
      if (key == "kernel_symbols") {
        const std::string_view shown = flat.text("formatted_kernel_name");
        process_->kernels[flat.integer("kernel_id")] = {
            std::string(shown.empty() ? flat.text("kernel_name") : shown), flat.natural("arch_vgpr_count")};
      }
      if (key != "agents") return;
      const int64_t index = process_->agents[flat.integer("id")] = flat.integer("logical_node_id");
      trace::Track& device = builder_.tracks().device_facts(index);
      device.name = flat.text("product_name");
      device.attributes.set("chip", flat.text("name")).set("multiprocessors", flat.text("cu_count"));
    });
  }

  void read_inner_table(const std::string& key) {
    const auto values_of = [](const Flat& flat, std::string_view wanted) {
      std::vector<std::string> values;
      for (const Flat::Item& item : flat.items()) {
        if (item.key == wanted) values.emplace_back(item.value);
      }
      return values;
    };
    if (key == "buffer_records") {
      each([&](const Flat& flat) {
        std::vector<std::string>& names = process_->kinds.emplace_back(values_of(flat, "operations"));
        names.emplace(names.begin(), flat.text("kind"));
      });
    } else if (key == "marker_api") {
      each([this](const Flat& flat) {
        process_->messages[flat.natural("key")] = messages_.intern(flat.text("value"));
      });
    } else if (key == "pid" || key == "command") {
      Flat flat;
      stream_->record([&flat](JsonCursor& cursor) { flat.read(cursor); });
      if (key == "pid") process_->pid = flat.integer("");
      if (key == "command") process_->command = values_of(flat, "");
    } else {
      stream_->skip();
    }
  }

  std::string_view name_of(const Flat& flat, uint64_t place) const {
    const uint64_t kind = flat.natural("kind");
    if (kind >= process_->kinds.size() || place >= process_->kinds[kind].size()) {
      return trace::SegmentNames::lost;
    }
    return process_->kinds[kind][place];
  }
  int64_t agent(const Flat& flat, std::string_view key) { return process_->agents[flat.integer(key)]; }

  Work work_of(const Flat& flat) {
    return {process_->pid,
            agent(flat, "agent_id"),
            flat.integer("queue_id"),
            parse_decimal(flat.text("stream_id")),
            {flat.integer("start_timestamp"), flat.integer("end_timestamp")},
            flat.natural("internal", "correlation_id")};
  }

  void add_dispatch(const Flat& flat, bool is_of_counters) {
    const auto dimensions = [&flat](std::string_view name) {
      return Dimensions{flat.natural("x", name), flat.natural("y", name), flat.natural("z", name)};
    };
    const Process::Symbol& symbol =
        process_->kernels
            .try_emplace(flat.integer("kernel_id"), Process::Symbol{std::string(trace::SegmentNames::lost)})
            .first->second;
    const Dimensions block = dimensions("workgroup_size");
    const Dispatch dispatch = {work_of(flat),
                               in_workgroups(dimensions("grid_size"), block),
                               block,
                               symbol.registers,
                               flat.natural("group_segment_size"),
                               flat.natural("private_segment_size")};
    if (!is_of_counters) return records_.add_kernel(dispatch, symbol.name);
    const int64_t id = flat.integer("dispatch_id");
    std::string_view counter;
    for (const Flat::Item& item : flat.items()) {
      if (item.key == "counter_id") counter = item.value;
      if ((item.key != "value" || item.parent != "records") && item.key != "counter_value") continue;
      const auto name = process_->counters.find(counter);
      records_.add_counter(dispatch, id, symbol.name,
                           name != process_->counters.end() ? name->second : std::string_view(),
                           parse_real(item.value).value_or(0));
    }
  }

  void add_record(const std::string& array, const Flat& flat) {
    if (array == "kernel_dispatch" || array == "counter_collection") {
      return add_dispatch(flat, array == "counter_collection");
    }
    Work work = work_of(flat);
    std::string_view name = name_of(flat, flat.natural("operation") + 1);
    if (array == "memory_copy") {
      work.agent = Records::agent_of_copy(name, agent(flat, "src_agent_id"), agent(flat, "dst_agent_id"));
      return records_.add_copy(work, name, flat.natural("bytes"));
    }
    if (array == "memory_allocation") {
      return records_.add_allocation(work, name.ends_with("FREE"),
                                     flat.natural("address") + flat.natural("value", "address"),
                                     flat.natural("allocation_size"));
    }
    ThreadKey thread = {process_->pid, flat.integer("thread_id")};
    if (name.starts_with("roctxRangeStart") || name.starts_with("roctxProcessRange")) thread.tid = 0;
    if (const auto message = process_->messages.find(work.correlation);
        array == "marker_api" && message != process_->messages.end()) {
      name = messages_[message->second];
    }
    records_.add_region(array, name, thread, work.time, work.correlation);
  }

  void read_records(const std::string& array) {
    static const std::set<std::string> of_work = {"kernel_dispatch", "counter_collection", "memory_copy",
                                                  "memory_allocation"};
    if (of_work.contains(array) || source_of_domain(array) != nullptr) {
      return each([&](const Flat& flat) { add_record(array, flat); });
    }
    builder_.skip(text("Records of {}", array), stream_->skip());
  }

  const Input& input_;
  Builder& builder_;
  Records records_;
  JsonStream* stream_ = nullptr;
  std::vector<Process> processes_;
  Process* process_ = nullptr;
  StringTable messages_;
};

}  // namespace

bool is_json(std::string_view start) {
  start = trim(start);
  return start.starts_with('{') && trim(start.substr(1)).starts_with(text("\"{}\"", top_key));
}

void convert_json(std::span<const Input> inputs, Builder& builder) {
  builder.run().set("imported_from", "rocprofv3 JSON");
  Reader(inputs[0], builder).read();
}

}  // namespace timeloom::import::amd
