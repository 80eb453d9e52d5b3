// The databases of rocprofv3 and ROCm Systems Profiler, in the schemas 3 and 4.
//
// Each recording in a file has tables whose names end in its own suffix. The views over them are not trusted,
// and not used. Schema 4 moves times and places out of the events' rows, into tables of their own.
#include <set>

#include "base/format.h"
#include "base/json.h"
#include "base/text.h"
#include "import/amd/records.h"
#include "import/database.h"
#include "import/formats.h"

namespace timeloom::import::amd {
namespace {

constexpr std::string_view strings_table = "rocpd_string";

// A marker's text is in a JSON object.
std::string message_in(std::string_view object) {
  std::string message;
  try {
    JsonCursor::Repaired repaired;
    JsonCursor cursor(object, repaired);
    cursor.members([&](std::string_view key) {
      const std::string_view value = cursor.value().bytes;
      if (key == "message") message = value;
    });
  } catch (const JsonFailure&) {
    return message;
  }
  return message;
}

class Recording {
 public:
  Recording(const Database& database, std::string suffix, Builder& builder, Records& records,
            std::set<std::string>& read)
      : database_(database), suffix_(std::move(suffix)), builder_(builder), records_(records), read_(read) {}

  void read() {
    read_facts();
    read_regions();
    read_dispatches();
    read_memory();
    read_samples();
  }

 private:
  // The cells that every query of events starts with.
  enum Common : uint8_t {
    start,
    end,
    pid,
    tid,
    agent,
    queue,
    stream,
    correlation,
    category,
    extra,
    first_own
  };

  std::string name_of(std::string_view table) const { return text("rocpd_{}{}", table, suffix_); }
  bool has(std::string_view table, std::string_view column) const {
    return static_cast<bool>(database_.select(name_of(table), "LIMIT 0").cell(column));
  }
  // A cell of another table's row, or NULL if there is no such column.
  std::string look_up(std::string_view table, std::string_view column, std::string_view id) const {
    if (!has(table, column)) return "NULL";
    return text("(SELECT \"{}\" FROM {} WHERE id = {})", column, quoted_name(name_of(table)), id);
  }
  std::string own(std::string_view table, std::string_view column) const {
    return has(table, column) ? text("r.\"{}\"", column) : "NULL";
  }

  // `from` may join more to the table, which is `r`.
  void each(std::string_view table, const std::vector<std::string>& cells,
            const std::function<void(const Rows&)>& visit, std::string_view joined = "") {
    if (!database_.has(name_of(table))) return;
    read_.insert(name_of(table));
    const auto time = [&](const std::string& column) {
      return has(table, column) ? own(table, column)
                                : look_up("timestamp", "value", own(table, column + "_id"));
    };
    const auto place = [&](std::string_view column) {
      return has(table, column) ? own(table, column) : look_up("track", column, own(table, "track_id"));
    };
    const auto real_id = [&](std::string_view of, std::string_view column, std::string_view id) {
      return text("coalesce({}, {})", look_up(of, column, place(id)), place(id));
    };
    const auto of_event = [&](std::string_view column) {
      return look_up("event", column, own(table, "event_id"));
    };
    std::vector<std::string> all = {time(table == "sample" ? "timestamp" : "start"),
                                    time(table == "sample" ? "timestamp" : "end"),
                                    real_id("info_process", "pid", "pid"),
                                    real_id("info_thread", "tid", "tid"),
                                    real_id("info_agent", "logical_index", "agent_id"),
                                    place("queue_id"),
                                    place("stream_id"),
                                    of_event("stack_id"),
                                    has("info_category", "name")
                                        ? look_up("info_category", "name", of_event("category_id"))
                                        : look_up("string", "string", of_event("category_id")),
                                    table == "region" || table == "sample" ? of_event("extdata") : "NULL"};
    all.insert(all.end(), cells.begin(), cells.end());
    Rows rows =
        database_.query(text("SELECT {} FROM {} r {}", join(all, ", "), quoted_name(name_of(table)), joined));
    while (rows.next()) visit(rows);
    database_.check(rows, name_of(table), builder_);
  }

  static Work work_of(const Rows& row) {
    return {row.exact({pid}),
            row.integer({agent}),
            row.integer({queue}),
            row.exact({stream}),
            {row.integer({start}), row.integer({end})},
            row.natural({correlation})};
  }

  void read_facts() {
    Tracks& tracks = builder_.tracks();
    for (Rows rows = database_.select(name_of("info_agent")); rows.next();) {
      trace::Track& device = tracks.device_facts(rows.integer(rows.cell("logical_index")));
      device.name = rows.text(rows.cell("product_name"));
      device.attributes.set("chip", rows.text(rows.cell("name")));
    }
    std::map<int64_t, int64_t> pids;
    for (Rows rows = database_.select(name_of("info_process")); rows.next();) {
      const int64_t real = pids[rows.integer(rows.cell("id"))] = rows.integer(rows.cell("pid"));
      describe_process(tracks.process_facts(real), split_escaped(rows.text(rows.cell("command")), ' '));
    }
    for (Rows rows = database_.select(name_of("info_thread")); rows.next();) {
      tracks.thread_facts({pids[rows.integer(rows.cell("pid"))], rows.integer(rows.cell("tid"))}).name =
          rows.text(rows.cell("name"));
    }
    for (const char* table : {"info_process", "info_thread"}) read_.insert(name_of(table));
  }

  void add_region(const Rows& row, std::string_view name) {
    ThreadKey thread = {row.integer({pid}), row.integer({tid})};
    if (name.starts_with("roctxRangeStart") || name.starts_with("roctxProcessRange")) thread.tid = 0;
    const std::string message = row.text({extra}).size() > 2 ? message_in(row.text({extra})) : "";
    records_.add_region(row.text({category}), message.empty() ? name : message, thread, work_of(row).time,
                        row.natural({correlation}));
  }

  void read_regions() {
    each("region", {look_up("string", "string", "r.name_id")},
         [this](const Rows& row) { add_region(row, row.text({first_own})); });
  }

  void read_dispatches() {
    constexpr const char* table = "kernel_dispatch";
    const auto of_symbol = [this](const char* column) {
      return look_up("info_kernel_symbol", column, "r.kernel_id");
    };
    std::vector<std::string> cells = {
        text("coalesce({}, {})", of_symbol("display_name"), of_symbol("kernel_name")),
        of_symbol("arch_vgpr_count")};
    for (const char* column :
         {"grid_size_x", "grid_size_y", "grid_size_z", "workgroup_size_x", "workgroup_size_y",
          "workgroup_size_z", "group_segment_size", "private_segment_size", "dispatch_id"}) {
      cells.push_back(own(table, column));
    }
    const auto dispatch_of = [](const Rows& row) {
      const auto at = [&row](int place) { return row.natural({first_own + place}); };
      const Dimensions block = {at(5), at(6), at(7)};
      return Dispatch{work_of(row), in_workgroups({at(2), at(3), at(4)}, block), block, at(1), at(8), at(9)};
    };
    each(table, cells,
         [&](const Rows& row) { records_.add_kernel(dispatch_of(row), row.text({first_own})); });
    if (!has("pmc_event", "value")) return;
    cells.insert(cells.end(), {look_up("info_pmc", "name", "p.pmc_id"), "p.value"});
    each(
        table, cells,
        [&](const Rows& row) {
          records_.add_counter(dispatch_of(row), row.integer({first_own + 10}), row.text({first_own}),
                               row.text({first_own + 11}), row.real({first_own + 12}));
        },
        text("JOIN {} p ON p.event_id = r.event_id", quoted_name(name_of("pmc_event"))));
  }

  void read_memory() {
    const auto agent_in = [this](const char* column) {
      return look_up("info_agent", "logical_index", own("memory_copy", column));
    };
    each("memory_copy",
         {look_up("string", "string", "r.name_id"), "r.size", agent_in("src_agent_id"),
          agent_in("dst_agent_id")},
         [this](const Rows& row) {
           Work work = work_of(row);
           const std::string_view name = row.text({first_own});
           work.agent =
               Records::agent_of_copy(name, row.integer({first_own + 2}), row.integer({first_own + 3}));
           records_.add_copy(work, name, row.natural({first_own + 1}));
         });
    each("memory_allocate", {"r.type", "r.address", "r.size"}, [this](const Rows& row) {
      const std::string_view kind = row.text({first_own});
      records_.add_allocation(work_of(row), kind == "FREE" || kind == "RECLAIM", row.natural({first_own + 1}),
                              row.natural({first_own + 2}));
    });
  }

  // A sample is a mark, or with a value one of a metric.
  void read_samples() {
    const auto of_metric = [this](const char* column) { return look_up("info_pmc", column, "p.pmc_id"); };
    const std::string values = has("pmc_event", "value") ? quoted_name(name_of("pmc_event"))
                                                         : "(SELECT NULL event_id, NULL pmc_id, NULL value)";
    const std::string name_id =
        has("sample", "name_id") ? "r.name_id" : look_up("track", "name_id", "r.track_id");
    each(
        "sample",
        {look_up("string", "string", name_id), "p.value", of_metric("name"), of_metric("units"),
         text("CASE {} WHEN 'GPU' THEN {} END", of_metric("target_arch"),
              look_up("info_agent", "logical_index", of_metric("agent_id")))},
        [this](const Rows& row) {
          if (row.is_null({first_own + 1})) return add_region(row, row.text({first_own}));
          builder_.between_events();
          Tracks& tracks = builder_.tracks();
          const std::optional<int64_t> device = row.exact({first_own + 4});
          builder_.add_metric(device ? tracks.device(*device) : tracks.process(row.integer({pid})),
                              row.text({first_own + 2}), row.text({first_own + 3}), row.integer({start}),
                              row.real({first_own + 1}));
        },
        text("LEFT JOIN {} p ON p.event_id = r.event_id", values));
  }

  const Database& database_;
  std::string suffix_;
  Builder& builder_;
  Records& records_;
  std::set<std::string>& read_;
};

std::vector<std::string> suffixes_of(const Database& database) {
  std::vector<std::string> suffixes;
  for (const std::string& table : database.tables()) {
    if (!table.starts_with(strings_table)) continue;
    const std::string suffix = table.substr(strings_table.size());
    if (database.has("rocpd_event" + suffix)) suffixes.push_back(suffix);
  }
  return suffixes;
}

}  // namespace

bool is_rocpd(const Database& database) { return !suffixes_of(database).empty(); }

void convert_rocpd(const Database& database, Builder& builder) {
  builder.run().set("imported_from", "rocpd");
  Records records(builder);
  std::set<std::string> read;
  for (const std::string& suffix : suffixes_of(database)) {
    Recording(database, suffix, builder, records, read).read();
  }
  records.finish();
  database.skip_other_tables(builder, read);
}

}  // namespace timeloom::import::amd
