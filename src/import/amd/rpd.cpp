// The databases of rocmProfileData, in its schemas 2 and 3.
#include "base/format.h"
#include "base/text.h"
#include "import/amd/records.h"
#include "import/database.h"
#include "import/formats.h"

namespace timeloom::import::amd {
namespace {

class Rpd {
 public:
  Rpd(const Database& database, Builder& builder)
      : database_(database), builder_(builder), records_(builder) {}

  void read() {
    read_calls();
    read_work();
    read_monitors();
    records_.finish();
    database_.skip_other_tables(builder_, {"rocpd_api", "rocpd_op", "rocpd_monitor"});
  }

 private:
  void read_calls() {
    const char* arguments = database_.has("rocpd_ustring") ? "rocpd_ustring" : "rocpd_string";
    Rows rows = database_.query(
        text("SELECT a.id, a.pid, a.tid, a.start, a.\"end\", n.string, CASE n.string WHEN 'UserMarker' THEN "
             "(SELECT string FROM {} WHERE id = a.args_id) END FROM rocpd_api a LEFT JOIN rocpd_string n ON "
             "n.id = a.apiName_id",
             arguments));
    while (rows.next()) {
      const std::string_view name = rows.text({5});
      // Other names are those of what traced itself into the file, such as PyTorch's operators.
      const char* domain = name.starts_with("hip") || name.starts_with("__hip") || name.starts_with("cu")
                               ? "hip"
                           : name.starts_with("hsa_") ? "hsa"
                                                      : "roctx";
      records_.add_region(domain, rows.is_null({6}) ? name : rows.text({6}),
                          {rows.integer({1}), rows.integer({2})}, {rows.integer({3}), rows.integer({4})},
                          rows.natural({0}));
    }
    database_.check(rows, "rocpd_api", builder_);
  }

  void read_work() {
    const auto join = [this](const char* table, const char* condition, const char* columns) {
      return text(" LEFT JOIN {} {}", database_.has(table) ? table : text("(SELECT {})", columns), condition);
    };
    Rows rows = database_.query(
        "SELECT o.gpuId, o.queueId, o.start, o.\"end\", d.string, t.string, l.api_id, a.pid, c.size, "
        "k.gridX, k.gridY, k.gridZ, k.workgroupX, k.workgroupY, k.workgroupZ, k.groupSegmentSize, "
        "k.privateSegmentSize, n.string FROM rocpd_op o LEFT JOIN rocpd_string d ON d.id = o.description_id "
        "LEFT JOIN rocpd_string t ON t.id = o.opType_id" +
        join("rocpd_api_ops", "l ON l.op_id = o.id", "NULL op_id, NULL api_id") +
        " LEFT JOIN rocpd_api a ON a.id = l.api_id LEFT JOIN rocpd_string n ON n.id = a.apiName_id" +
        join("rocpd_copyapi", "c ON c.api_ptr_id = l.api_id", "NULL api_ptr_id, 0 size") +
        join("rocpd_kernelapi", "k ON k.api_ptr_id = l.api_id",
             "NULL api_ptr_id, 0 gridX, 0 gridY, 0 gridZ, 0 workgroupX, 0 workgroupY, 0 workgroupZ, 0 "
             "groupSegmentSize, 0 privateSegmentSize") +
        " GROUP BY o.rowid");
    while (rows.next()) {
      const Work work = {rows.exact({7}),
                         rows.integer({0}),
                         rows.integer({1}),
                         std::nullopt,
                         {rows.integer({2}), rows.integer({3})},
                         rows.natural({6})};
      const std::string kind = lower_case(rows.text({5}));
      if (kind.starts_with("copy") || kind.starts_with("memcpy")) {
        records_.add_copy(work, "copy" + kind, rows.natural({8}));
      } else if (kind.starts_with("fill") || kind.starts_with("memset")) {
        records_.add_fill(work, rows.natural({8}));
      } else if (!rows.text({4}).empty() && kind != "marker" && kind != "barrier") {
        Dispatch dispatch = {work,
                             {rows.natural({9}), rows.natural({10}), rows.natural({11})},
                             {rows.natural({12}), rows.natural({13}), rows.natural({14})},
                             0,
                             rows.natural({15}),
                             rows.natural({16})};
        // These calls alone count a grid in work-items.
        if (rows.text({17}) == "hipExtModuleLaunchKernel" || rows.text({17}) == "hipHccModuleLaunchKernel") {
          dispatch.grid = in_workgroups(dispatch.grid, dispatch.block);
        }
        records_.add_kernel(dispatch, rows.text({4}));
      } else {
        builder_.skip(text("GPU operations of the type \"{}\"", rows.text({5})));
      }
    }
    database_.check(rows, "rocpd_op", builder_);
  }

  void read_monitors() {
    Rows rows = database_.select("rocpd_monitor");
    const Rows::Cell device = rows.cell("deviceId"), name = rows.cell("monitorType"),
                     start = rows.cell("start"), value = rows.cell("value");
    while (rows.next()) {
      builder_.between_events();
      builder_.add_metric(builder_.tracks().device(rows.integer(device)), rows.text(name), "",
                          rows.integer(start), rows.real(value));
    }
    database_.check(rows, "rocpd_monitor", builder_);
  }

  const Database& database_;
  Builder& builder_;
  Records records_;
};

}  // namespace

bool is_rpd(const Database& database) {
  return database.has("rocpd_op") && database.has("rocpd_api") && database.has("rocpd_string");
}

void convert_rpd(const Database& database, Builder& builder) {
  builder.run().set("imported_from", "rpd");
  Rpd(database, builder).read();
}

}  // namespace timeloom::import::amd
