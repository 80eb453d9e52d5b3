// The NVTX_EVENTS table.
#include <bit>

#include "base/format.h"
#include "import/nsys/export.h"
#include "trace/collective_calls.h"
#include "trace/standard_types.h"

namespace timeloom::import::nsys {
namespace {

using Cell = Rows::Cell;
using trace::number;

constexpr const char* table_name = "NVTX_EVENTS";

enum EventType : int64_t {
  category = 33,
  mark = 34,
  thread_name = 39,
  push_pop = 59,
  start_end = 60,
  domain_create = 75,
  domain_destroy = 76,
};

class NvtxReader {
 public:
  explicit NvtxReader(Export& from) : from_(from) {}

  // A row that names something may come after the rows that use it.
  void read_names() {
    Rows rows = from_.database().select(
        table_name, text("WHERE eventType IN ({}, {}, {})", +category, +thread_name, +domain_create));
    find_cells(rows);
    while (rows.next()) {
      const std::string name(name_in(rows));
      const int64_t type = rows.integer(type_);
      if (type == domain_create) domains_[domain_key(rows)] = name;
      if (type == category) categories_[{domain_key(rows), rows.natural(category_)}] = name;
      if (type == thread_name) from_.writer().edit_track(from_.thread(rows.natural(thread_))).name = name;
    }
  }

  void read_events() {
    EventTable table(from_, table_name, "nvtx", {"end", "eventType"});
    find_cells(table.row());
    const trace::Nanos last_end = from_.database().number(text("SELECT max(\"end\") FROM {}", table_name));
    while (table.next()) {
      const int64_t type = table.row().integer(type_);
      if (type == mark || type == push_pop || type == start_end) {
        add(table, static_cast<EventType>(type),
            std::clamp(last_end, from_.session_end(), trace::time_limit));
      } else if (type != category && type != thread_name && type != domain_create && type != domain_destroy) {
        from_.report({"event_type_skipped",
                      text("Rows of {} of an event type that is not imported: {{count}}.", table_name),
                      "nvtx", false});
      }
    }
  }

 private:
  using DomainKey = std::pair<uint64_t, int64_t>;

  void find_cells(const Rows& rows) {
    for (const auto& [cell, name] : {std::pair(&type_, "eventType"),
                                     {&text_, "text"},
                                     {&text_id_, "textId"},
                                     {&thread_, "globalTid"},
                                     {&end_thread_, "endGlobalTid"},
                                     {&domain_, "domainId"},
                                     {&category_, "category"},
                                     {&color_, "color"},
                                     {&json_, "jsonText"},
                                     {&json_id_, "jsonTextId"}}) {
      *cell = rows.cell(name);
    }
    using enum trace::PayloadKind;
    payloads_ = {{rows.cell("uint64Value"), natural}, {rows.cell("uint32Value"), natural},
                 {rows.cell("int64Value"), integer},  {rows.cell("int32Value"), integer},
                 {rows.cell("doubleValue"), real},    {rows.cell("floatValue"), real}};
  }

  DomainKey domain_key(const Rows& row) const {
    return {Export::pid_of(row.natural(thread_)), row.integer(domain_)};
  }
  std::string_view name_in(const Rows& row) {
    return row.is_null(text_id_) ? row.text(text_) : from_.text_of(row, text_id_);
  }

  trace::TypeId type_of(EventType kind, const DomainKey& key) {
    const auto [found, is_new] = types_.try_emplace({kind, key});
    if (!is_new) return found->second;
    const auto named = domains_.find(key);
    const trace::Domain domain = named != domains_.end() ? trace::Domain{"nvtx", named->second}
                                                         : trace::Domain{"nvtx", "", key.second};
    if (domain.id != 0 && unnamed_.insert(key).second) {
      from_.report(
          {"domain_unnamed",
           "NVTX domains whose names the export lacks: {count}. Their ranges show as in the default domain.",
           "nvtx", false});
    }
    trace::Type type = kind == mark        ? mark_type(domain)
                       : kind == start_end ? start_end_type(domain)
                                           : push_pop_type(domain);
    // An export has no depth. Readers work it out from the times.
    if (kind == push_pop) type.columns.pop_back();
    return found->second = from_.writer().declare(type);
  }

  void add(const EventTable& table, EventType kind, trace::Nanos session_end) {
    trace::Writer& writer = from_.writer();
    const Rows& row = table.row();
    trace::Event event = table.event(from_.thread(row.natural(thread_)), writer.intern(name_in(row)));
    if (kind == mark) event.end = event.start;
    if (kind != mark && !table.has_end()) {
      event.end = std::max(event.start, session_end);
      event.flags = trace::unfinished;
    }

    trace::AnnotationValues values{.category = row.natural(category_)};
    if (const auto named = categories_.find({domain_key(row), values.category}); named != categories_.end()) {
      values.category_name = number(writer.intern(named->second));
    }
    if (!row.is_null(color_)) {
      values.color = trace::AnnotationValues::has_color | (row.natural(color_) & UINT32_MAX);
    }
    for (const auto& [cell, payload_kind] : payloads_) {
      if (row.is_null(cell)) continue;
      values.payload_kind = static_cast<uint64_t>(payload_kind);
      values.payload = payload_kind == trace::PayloadKind::real ? std::bit_cast<uint64_t>(row.real(cell))
                                                                : row.natural(cell);
    }
    const std::string_view fields = row.is_null(json_id_) ? row.text(json_) : from_.text_of(row, json_id_);
    values.fields = number(writer.intern(fields));
    if (kind == start_end && table.has_end()) {
      values.last = number(row.is_null(end_thread_) ? event.track : from_.thread(row.natural(end_thread_)));
    }
    writer.add(type_of(kind, domain_key(row)), event, values.columns().data());
    if (kind == push_pop) add_collective(row, event, fields);
  }

  // The export of a capture that started late has no names for domains.
  void add_collective(const Rows& row, const trace::Event& event, std::string_view fields) {
    const DomainKey key = domain_key(row);
    const auto named = domains_.find(key);
    if (key.second == 0 || (named != domains_.end() && named->second != trace::nccl_domain)) return;
    trace::CollectiveCalls& calls = collectives_.try_emplace(key.first, from_.writer(), "nccl").first->second;
    if (const auto call = calls.read(name_in(row), fields)) {
      from_.writer().add(call->type, event, call->values.data());
    }
  }

  Export& from_;
  std::map<uint64_t, trace::CollectiveCalls> collectives_;
  Cell type_, text_, text_id_, thread_, end_thread_, domain_, category_, color_, json_, json_id_;
  std::vector<std::pair<Cell, trace::PayloadKind>> payloads_;
  std::map<DomainKey, std::string> domains_;
  std::set<DomainKey> unnamed_;
  std::map<std::pair<DomainKey, uint64_t>, std::string> categories_;
  std::map<std::pair<EventType, DomainKey>, trace::TypeId> types_;
};

}  // namespace

void read_nvtx(Export& from) {
  NvtxReader reader(from);
  reader.read_names();
  reader.read_events();
}

}  // namespace timeloom::import::nsys
