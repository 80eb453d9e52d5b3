// Every event with every field: marks, counters, payloads, lock addresses and all that no other report shows.
#include <cmath>

#include "base/bytes.h"
#include "base/format.h"
#include "base/json.h"
#include "base/sorter.h"
#include "base/text.h"
#include "report/tables/tables.h"
#include "trace/standard_types.h"

namespace timeloom::report {
namespace {

using trace::ColumnKind;

constexpr size_t most_fields = 28;

std::string stack_json(const trace::Names& names, trace::StackId id) {
  std::vector<std::string> frames;
  for (; id != trace::StackId::none; id = names[id].caller) {
    const trace::Frame& frame = names[id];
    frames.push_back(json_string(frame.function != trace::StringId::empty ? std::string(names[frame.function])
                                                                          : hexadecimal(frame.address)));
  }
  return "[" + join(frames, ",") + "]";
}

std::string value_json(trace::Run& run, ColumnKind kind, uint64_t value) {
  const auto id = static_cast<uint32_t>(value);
  switch (kind) {
    case ColumnKind::integer:
      return std::to_string(static_cast<int64_t>(value));
    case ColumnKind::real:
      return std::isfinite(std::bit_cast<double>(value)) ? text("{}", std::bit_cast<double>(value)) : "null";
    case ColumnKind::string:
      return json_string(run.names()[trace::StringId{id}]);
    case ColumnKind::stack:
      return stack_json(run.names(), trace::StackId{id});
    case ColumnKind::track:
      return std::to_string(run.tid(trace::TrackId{id}).value_or(0));
    default:
      return std::to_string(value);
  }
}

}  // namespace

std::string fields_json(trace::Run& run, const trace::Type& type, std::span<const uint64_t> values) {
  std::vector<std::string> members;
  auto payload_kind = trace::PayloadKind::none;
  for (size_t i = 0; i < std::min(values.size(), type.columns.size()); ++i) {
    const trace::Column& column = type.columns[i];
    ColumnKind kind = column.kind;
    bool says_something = values[i] != 0 || kind == ColumnKind::integer || kind == ColumnKind::real;
    if (column.name == "payload_kind") {
      payload_kind = static_cast<trace::PayloadKind>(values[i]);
      continue;
    }
    if (column.name == "payload") {
      says_something = payload_kind != trace::PayloadKind::none;
      if (payload_kind == trace::PayloadKind::integer) kind = ColumnKind::integer;
      if (payload_kind == trace::PayloadKind::real) kind = ColumnKind::real;
    }
    if (!says_something || kind > ColumnKind::track) continue;
    const bool is_address = column.name == "address" || column.name == "mutex" || column.name == "thread";
    const std::string shown = is_address               ? json_string(hexadecimal(values[i]))
                              : column.name == "color" ? text("\"#{:08x}\"", static_cast<uint32_t>(values[i]))
                                                       : value_json(run, kind, values[i]);
    members.push_back(json_string(column.name) + ":" + shown);
  }
  return "{" + join(members, ",") + "}";
}

std::string attributes_json(const trace::Attributes& attributes) {
  std::string object = "{";
  for (const auto& [key, value] : attributes.items()) {
    append_json_string(object += object.size() > 1 ? "," : "", key);
    append_json(object += ':', {value, parse_integer(value) ? JsonValue::word : JsonValue::text});
  }
  return object + '}';
}

Table event_trace(Query& query) {
  struct Item {
    trace::Event event;
    trace::TypeId type;
    std::array<uint64_t, most_fields> values;
    auto key() const { return std::tuple(event.start, -event.end, event.track); }
  };
  auto items = std::make_shared<Sorter<Item>>();
  const std::string_view source = query.argument("source");
  std::set<std::string> sources;
  for (const trace::Type& type : query.run().types()) sources.insert(type.source);
  if (!source.empty() && !sources.contains(std::string(source))) {
    query.notice(text("The trace has no source \"{}\". It has: {}.", source,
                      join({sources.begin(), sources.end()}, ", ")));
  }
  query.scan([source](const trace::Type& type) { return source.empty() || type.source == source; },
             [&](trace::Batch& batch, Query::Rows rows) {
               std::array<trace::Field, most_fields> fields;
               for (size_t i = 0; i < std::min(most_fields, batch.type().columns.size()); ++i) {
                 fields[i] = batch.field(i);
               }
               for (const uint32_t row : rows) {
                 Item item = {batch.events()[row], batch.type_id(), {}};
                 for (size_t i = 0; i < most_fields; ++i) item.values[i] = fields[i][row];
                 items->add(item);
               }
             });
  return {{{"Start", Kind::time},
           {"Duration", Kind::time},
           {"State"},
           {"PID", Kind::id},
           {"TID", Kind::id},
           {"Source"},
           {"Type"},
           {"Domain"},
           {"Name"},
           {"Fields"}},
          [&query, items](const RowSink& sink) {
            trace::Run& run = query.run();
            items->for_each([&](const Item& item) {
              const trace::Event& event = item.event;
              const trace::Type& type = run.type(item.type);
              const char* state = (event.flags & trace::unfinished) != 0 ? "unfinished"
                                  : event.flags != 0                     ? "began before"
                                                                         : "";
              sink({event.start, cell_if(type.shape == trace::Shape::span, event.duration()), state,
                    cell_if(run.pid(event.track) != 0, run.pid(event.track)), run.tid(event.track),
                    type.source, type.name, type.attributes.get("domain"), query.text(event.name),
                    fields_json(run, type, item.values)});
            });
          }};
}

}  // namespace timeloom::report
