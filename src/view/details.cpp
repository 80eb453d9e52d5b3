#include "view/details.h"

#include <algorithm>

#include "base/error.h"
#include "report/stack_totals.h"
#include "report/tables/tables.h"
#include "view/tree.h"

namespace timeloom::view {
namespace {

constexpr size_t longest_value = 16384;
constexpr size_t longest_short_name = 300;

struct Field {
  std::string name;
  std::string value;
  std::string unit;
};

void add_members(std::string_view object, const trace::Type& type, std::vector<Field>& fields) {
  JsonCursor::Repaired repaired;
  JsonCursor cursor(object, repaired);
  if (cursor.peek() != '{') cursor.fail(JsonFailure::malformed);
  cursor.members([&](std::string_view key) {
    const std::optional<size_t> column = type.column(key);
    fields.push_back(
        {std::string(key), std::string(cursor.value().bytes), column ? type.columns[*column].unit : ""});
  });
}

// Returns its stack.
trace::StackId read_fields(Store& store, EventId id, std::vector<Field>& fields) {
  trace::Batch& batch = store.batch_of(id);
  const trace::Type& type = batch.type();
  std::vector<uint64_t> values;
  for (size_t column = 0; column < type.columns.size(); ++column) {
    // The picture shows these already.
    const std::string& name = type.columns[column].name;
    values.push_back(name == "stack" || name == "depth" || name == "color" || name == "fields"
                         ? 0
                         : batch.field(column)[id.index]);
  }
  add_members(report::fields_json(store.run(), type, values), type, fields);
  const std::optional<size_t> more = type.column("fields");
  if (more && type.columns[*more].kind == trace::ColumnKind::string && batch.field(more)[id.index] != 0) {
    const std::string_view object = store.run().names()[batch.field(more).string(id.index)];
    try {
      add_members(object, {}, fields);
    } catch (const JsonFailure&) {
      fields.push_back({"fields", std::string(object)});
    }
  }
  return batch.stacks("stack").stack(id.index);
}

std::string path_of(const trace::Run& run, trace::TrackId track) {
  const trace::TrackId parent = run.track(track).parent;
  const bool has_parent = parent != trace::TrackId::none && run.track(parent).kind != trace::track_kind::host;
  return (has_parent ? label_of(run, parent) + " › " : "") + label_of(run, track);
}

}  // namespace

void write_place(Store& store, EventId id, JsonOut& out) {
  const std::optional<Store::Spot> spot = store.spot_of(id);
  if (!spot) return void(out.raw("null"));
  const trace::Event& event = store.batch_of(id).events()[id.index];
  out.open('{').add("id", text_of(id)).add("row", spot->row).add("level", spot->level);
  out.add("start", event.start).add("end", event.end);
  out.add("name", shortened(store.run().names()[event.name], longest_short_name)).close('}');
}

std::optional<EventId> pick(Store& store, uint32_t row, uint32_t level, trace::Interval window,
                            const Check& check) {
  uint32_t layer = 0;
  {
    const Store::Turn turn(store);
    if (row >= store.rows().size()) throw wrong_call(text("there is no row {}.", row));
    layer = store.rows()[row].layer;
  }
  // One under the middle of the window comes before one beside it.
  const trace::Nanos middle = window.start + (window.end - window.start) / 2;
  std::optional<EventId> best;
  std::tuple<bool, trace::Nanos, trace::Nanos> best_fit;
  const auto is_of_layer = [&](trace::TypeId type) { return store.layers().of(type) == layer; };
  store.scan({is_of_layer, window, false, check}, [&](BlockId id, trace::Batch&) {
    const std::shared_ptr<const Sheet> sheet = store.cached(id);
    for (const Lane& lane : sheet->lanes()) {
      if (lane.row != row || lane.level != level) continue;
      for (const Piece& piece : sheet->pieces(lane, window)) {
        const trace::Nanos length = piece.end - piece.start;
        const bool is_wide = length > (window.end - window.start) / 2;
        const std::tuple fit(is_wide && piece.start <= middle && middle < piece.end, is_wide ? -1 : length,
                             -std::abs(piece.start - middle));
        if (!window.overlaps({piece.start, piece.end}) || (best && fit <= best_fit)) continue;
        best = {id, piece.index};
        best_fit = fit;
      }
    }
  });
  return best;
}

trace::StackId write_facts(Store& store, Links& links, EventId id, JsonOut& out, const Check& check) {
  const std::vector<EventId> companions = links.companions_of(id, check);
  const Store::Turn turn(store);
  trace::Batch& batch = store.batch_of(id);
  const trace::Type& type = batch.type();
  const trace::Event event = batch.events()[id.index];
  out.add("name", shortened(store.run().names()[event.name], longest_value)).add("flags", int{event.flags});
  out.add("type", type.name).add("source", type.source).add("domain", type.attributes.get("domain"));
  out.add("isSpan", type.shape == trace::Shape::span);
  out.add("track", shortened(path_of(store.run(), store.shown_on(event.track)), longest_short_name));
  std::vector<Field> fields;
  trace::StackId stack = read_fields(store, id, fields);
  for (const EventId companion : companions) {
    const bool is_stack = store.batch_of(companion).type().has(trace::role::call_stack);
    if (is_stack != type.has(trace::role::call)) continue;
    std::vector<Field> repeated;
    const trace::StackId own = read_fields(store, companion, is_stack ? repeated : fields);
    if (is_stack) stack = own;
  }
  out.open("fields", '[');
  for (const Field& field : fields) {
    if (field.value != "null") {
      out.list(shortened(field.name, longest_short_name), shortened(field.value, longest_value), field.unit);
    }
  }
  out.close(']').add("stack", number(stack));
  return stack;
}

void write_links(Store& store, Links& links, EventId id, JsonOut& out, const Check& check) {
  const std::vector<Linked> all = links.of(id, check);
  const Store::Turn turn(store);
  out.open('[');
  for (const Linked& link : all) {
    if (!store.spot_of(link.id)) continue;
    out.open('{').add("kind", link.kind).add("isCause", link.end == trace::LinkEnd::cause).key("place");
    write_place(store, link.id, out);
    out.close('}');
  }
  out.close(']');
}

void write_frame(const trace::Names& names, trace::StackId id, JsonOut& out) {
  constexpr size_t longest_name = 2048;
  const trace::Frame& frame = names[id];
  out.key(std::to_string(number(id)))
      .list(number(frame.caller), shortened(report::function_of(names, frame), longest_name),
            shortened(base_name(names[frame.module]), longest_name),
            shortened(names[frame.file], longest_name), frame.line, frame.flags);
}

}  // namespace timeloom::view
