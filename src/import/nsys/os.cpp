// The CPU side: OS calls, stack samples, scheduling and the profiler's own overhead.
#include <algorithm>

#include "import/nsys/export.h"
#include "trace/name_copier.h"
#include "trace/standard_types.h"

namespace timeloom::import::nsys {
namespace {

using Cell = Rows::Cell;
using trace::number;
using trace::StackId;
namespace role = trace::role;

// A table of call chains, held as a tree, and copied to the writer as events use them.
class Callchains {
 public:
  Callchains(Export& from, const char* table) : copier_(names_, from.writer()) {
    Rows rows = from.database().select(table, "ORDER BY id, stackDepth DESC");
    const Cell id = rows.cell("id"), symbol = rows.cell("symbol"), module = rows.cell("module");
    const Cell address = rows.cell("originalIP"), in_kernel = rows.cell("kernelMode"),
               unresolved = rows.cell("unresolved");
    while (rows.next()) {
      StackId& stack = chains_[rows.integer(id)];
      // The symbol of an unresolved frame is its address as text.
      const std::string_view function = rows.integer(unresolved) != 0 ? "" : from.text_of(rows, symbol);
      stack =
          names_.intern(trace::Frame{.caller = stack,
                                     .function = names_.intern(function),
                                     .module = names_.intern(from.text_of(rows, module)),
                                     .address = rows.natural(address),
                                     .flags = rows.integer(in_kernel) != 0 ? trace::Frame::in_kernel : 0});
    }
    from.check(rows, table);
  }

  uint64_t stack(int64_t chain) {
    const auto found = chains_.find(chain);
    return found != chains_.end() ? number(copier_(found->second)) : 0;
  }

 private:
  trace::Names names_;
  trace::NameCopier copier_;
  std::unordered_map<int64_t, StackId> chains_;
};

// An export says nothing of a call but its name.
trace::Type type_of_call(std::string_view name) {
  const std::vector<trace::Column> columns = {{"result", trace::ColumnKind::integer},
                                              {"stack", trace::ColumnKind::stack}};
  const auto has_any = [name](std::initializer_list<const char*> parts) {
    return std::ranges::any_of(
        parts, [name](const char* part) { return name.find(part) != std::string_view::npos; });
  };
  const bool is_pthread = name.starts_with("pthread_");
  if (is_pthread && name.ends_with("lock") && !has_any({"unlock", "try"})) {
    return trace::os_thread_wait_type("lock", {role::lock}, columns);
  }
  if (((is_pthread || name.starts_with("sem_")) && has_any({"wait", "join"})) || name == "futex") {
    return trace::os_thread_wait_type("wait for a thread", {}, columns);
  }
  if (has_any({"wait", "poll", "select", "sleep"})) return trace::os_call_type("wait", {role::wait}, columns);
  if (!is_pthread &&
      has_any({"read", "write", "send", "recv", "open", "close", "sync", "flush", "fgets", "ioctl"})) {
    return trace::os_call_type("I/O", {role::io}, columns);
  }
  return trace::os_call_type("call", {}, columns);
}

void read_calls(Export& from) {
  // The other classes mark where tracing started and stopped.
  constexpr int64_t real_call = 27;
  Callchains chains(from, "OSRT_CALLCHAINS");
  EventTable table(from, "OSRT_API", "osrt", {"end", "nameId"});
  const Cell kind = table.cell("eventClass"), thread = table.cell("globalTid"), name = table.cell("nameId");
  const Cell result = table.cell("returnValue"), chain = table.cell("callchainId");
  std::unordered_map<int64_t, trace::TypeId> types;
  while (table.next()) {
    const Rows& row = table.row();
    if (row.exact(kind).value_or(real_call) != real_call) continue;
    const std::string_view called = from.text_of(row, name);
    const auto [type, is_new] = types.try_emplace(row.integer(name));
    if (is_new) type->second = from.writer().declare(type_of_call(called));
    from.writer().add(type->second,
                      table.event(from.thread(row.natural(thread)), from.writer().intern(called)),
                      {row.natural(result), chains.stack(row.integer(chain))});
  }
}

void read_samples(Export& from) {
  Callchains chains(from, "SAMPLING_CALLCHAINS");
  EventTable table(from, "COMPOSITE_EVENTS", "cpu", {"id"});
  const Cell id = table.cell("id"), thread = table.cell("globalTid"), cpu = table.cell("cpu"),
             cycles = table.cell("cpuCycles");
  const trace::TypeId type =
      from.writer().declare({"cpu",
                             "sample",
                             trace::Shape::sample,
                             {},
                             {{"stack", trace::ColumnKind::stack}, {"cpu"}, {"weight"}}});
  while (table.next()) {
    const Rows& row = table.row();
    from.writer().add(type, table.event(from.thread(row.natural(thread)), {}),
                      {chains.stack(row.integer(id)), row.natural(cpu), row.natural(cycles)});
  }
}

void read_scheduling(Export& from) {
  trace::Writer& writer = from.writer();
  EventTable table(from, "SCHED_EVENTS", "sched", {"isSchedIn"});
  const Cell thread = table.cell("globalTid"), cpu = table.cell("cpu"), is_in = table.cell("isSchedIn");
  const trace::TypeId type =
      writer.declare({"sched", "thread state", trace::Shape::span, {role::thread_state}, {{"cpu"}}});
  std::map<trace::TrackId, std::pair<trace::Nanos, uint64_t>> running;
  while (table.next()) {
    trace::Event event = table.event(from.thread(table.row().natural(thread)), writer.intern("running"));
    if (table.row().integer(is_in) != 0) {
      running[event.track] = {event.start, table.row().natural(cpu)};
    } else if (const auto entry = running.extract(event.track)) {
      event.start = std::min(entry.mapped().first, event.end);
      writer.add(type, event, {entry.mapped().second});
    }
  }
  for (const auto& [track, since] : running) {
    writer.add(type, {track, since.first, from.session_end(), writer.intern("running"), trace::unfinished},
               {since.second});
  }
}

void read_overhead(Export& from) {
  const trace::TypeId type = from.writer().declare(trace::overhead_type("nsys"));
  for (const char* table_name : {"PROFILER_OVERHEAD", "CUPTI_ACTIVITY_KIND_OVERHEAD"}) {
    EventTable table(from, table_name, "nsys", {"end"});
    const Cell thread = table.cell("globalTid"), name = table.cell("nameId");
    while (table.next()) {
      from.writer().add(
          type, table.event(from.thread(table.row().natural(thread)), from.string(table.row(), name)));
    }
  }
}

}  // namespace

void read_os(Export& from) {
  read_calls(from);
  read_samples(from);
  read_scheduling(from);
  read_overhead(from);
}

}  // namespace timeloom::import::nsys
