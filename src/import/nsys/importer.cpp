// The SQLite export of Nsight Systems, in the schemas 2.9 to 3.25.
#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "import/formats.h"
#include "import/nsys/export.h"

namespace timeloom::import::nsys {
namespace {

constexpr std::array event_tables = {"CUPTI_ACTIVITY_KIND_KERNEL",
                                     "CUPTI_ACTIVITY_KIND_RUNTIME",
                                     "CUPTI_ACTIVITY_KIND_MEMCPY",
                                     "CUPTI_ACTIVITY_KIND_MEMSET",
                                     "NVTX_EVENTS",
                                     "OSRT_API",
                                     "COMPOSITE_EVENTS",
                                     "SCHED_EVENTS"};

std::string schema_version(const Database& database) {
  for (const char* table : {"META_DATA_EXPORT", "EXPORT_META_DATA"}) {
    Rows rows = database.select(table, "WHERE name = 'EXPORT_SCHEMA_VERSION'");
    if (rows.next()) return std::string(rows.text(rows.cell("value")));
  }
  return "";
}

bool has_events(const Database& database) {
  return std::ranges::any_of(event_tables, [&](const char* table) { return database.has(table); });
}

void require_tables(const std::string& name, const Database& database) {
  const Rows strings = database.select("StringIds");
  if (!strings.cell("id") || !strings.cell("value")) {
    throw Error(
        text("{} lacks the table StringIds (id, value), which holds the name of every event. Export it "
             "again, with all tables.",
             name));
  }
  if (!has_events(database)) {
    throw Error(
        text("{} has no table of events, such as CUPTI_ACTIVITY_KIND_KERNEL, NVTX_EVENTS or OSRT_API. "
             "Export it again with all tables, or check what the recording traced.",
             name));
  }
}

void describe_run(const Database& database, const std::string& version, trace::Attributes& run) {
  run.set("imported_from", "Nsight Systems SQLite " + version);
  Rows start = database.select("TARGET_INFO_SESSION_START_TIME");
  if (start.next()) run.set("wall_ns", start.integer(start.cell("utcEpochNs")));
}

// The warnings and errors that Nsight Systems had for its user.
void read_messages(Export& from) {
  constexpr const char* table = "DIAGNOSTIC_EVENT";
  from.mark_as_read(table);
  Rows rows = from.database().select(table, "WHERE severity IN (2, 3) LIMIT 1000");
  while (rows.next()) {
    from.report({"nsys_message", text("Nsight Systems said: {}", rows.text(rows.cell("text")))});
  }
}

}  // namespace

bool is_export(const Database& database) {
  return has_events(database) || database.has("StringIds") || !schema_version(database).empty();
}

void convert(const Database& database, Builder& builder) {
  const std::string& name = builder.name();
  const std::string version = schema_version(database);
  require_tables(name, database);
  describe_run(database, version, builder.run());
  Export from(database, builder);
  if (parse_integer(split(version, '.')[0]).value_or(3) > 3) {
    from.report({"schema_unknown",
                 text("{} has schema {}, and this version knows 2.9 to 3.25. It is read as those are.", name,
                      version),
                 trace::all_sources});
  }
  read_cuda(from);
  read_os(from);
  // Last, since its unfinished ranges run to the end of all the others.
  read_nvtx(from);
  read_messages(from);
  from.finish();
}

}  // namespace timeloom::import::nsys
