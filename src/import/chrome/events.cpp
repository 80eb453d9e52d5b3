#include "import/chrome/events.h"

#include <cmath>

#include "base/decimal.h"
#include "base/format.h"
#include "base/text.h"

namespace timeloom::import::chrome {
namespace {

using FlowEnd = Interpreter::FlowEnd;

std::optional<trace::Nanos> nanoseconds(std::string_view microseconds) {
  const std::optional<int64_t> time = parse_decimal(microseconds, 3);
  return time && std::abs(*time) <= trace::time_limit ? time : std::nullopt;
}

uint64_t id_of(std::string_view text) {
  return is_whole_number(text) ? static_cast<uint64_t>(parse_decimal(text).value_or(0)) : hash_of(text, 0);
}

std::string_view argument(const RawEvent& event, std::string_view key) {
  const auto found = std::ranges::find(event.arguments, key, &JsonMember::key);
  return found != event.arguments.end() ? found->value.bytes : "";
}

void read_rare_member(RawEvent& event, std::string_view key, JsonCursor& cursor) {
  if (key == "id2") {
    return cursor.members([&](std::string_view scope) {
      event.is_id_global = scope == "global";
      event.id = cursor.value().bytes;
    });
  }
  const std::string_view value = cursor.value().bytes;
  if (key == "scope") event.scope = value;
  if (key == "bind_id") event.bound_flow = value;
  if (key == "flow_in") event.flows_in = value == "true";
  if (key == "flow_out") event.flows_out = value == "true";
}

}  // namespace

void RawEvent::read(JsonCursor& cursor) {
  phase = category = name = pid = tid = time = duration = id = scope = bound_flow = {};
  is_id_global = flows_in = flows_out = false;
  arguments.clear();
  cursor.members([&](std::string_view key) {
    using namespace std::string_view_literals;
    std::string_view* member = nullptr;
    if (key.size() == 2) {
      member = key == "ph"sv ? &phase : key == "ts"sv ? &time : key == "id"sv ? &id : nullptr;
    } else if (key.size() == 3) {
      member = key == "cat"sv   ? &category
               : key == "pid"sv ? &pid
               : key == "tid"sv ? &tid
               : key == "dur"sv ? &duration
                                : nullptr;
    } else if (key == "name"sv) {
      member = &name;
    } else if (key == "args"sv) {
      return cursor.members([&](std::string_view inner) { arguments.push_back({inner, cursor.value()}); });
    }
    member != nullptr ? void(*member = cursor.value().bytes) : read_rare_member(*this, key, cursor);
  });
}

ThreadKey Events::place_of(const RawEvent& event) {
  Tracks& tracks = builder_.tracks();
  ThreadKey place = {event.pid.empty() ? 0 : tracks.id_of(event.pid),
                     event.tid.empty() ? 0 : tracks.id_of(event.tid)};
  if (const auto real = real_threads_.find(place); real != real_threads_.end()) place.tid = real->second;
  return place;
}

void Events::add(const RawEvent& event) {
  const char phase = event.phase.size() == 1 ? event.phase[0] : '?';
  if (phase == 'M') return add_metadata(event);
  // A launch and its work also have the same correlation id.
  if (event.category == "ac2g" || event.category == "async_cpu_to_gpu" || event.category == "async_gpu") {
    if (phase == 's' || phase == 'f') return;
  }
  if (std::string_view("XBEiIRnbeSFCstf").find(phase) == std::string_view::npos) {
    // Writers end their array with {} to avoid a last comma.
    if (event.phase.empty() && event.name.empty() && event.time.empty()) return;
    return builder_.skip(text("Events with the phase \"{}\"", event.phase.substr(0, 8)));
  }
  const std::optional<trace::Nanos> time = nanoseconds(event.time);
  if (!time) return builder_.count_untimed();
  Slice slice = {Slice::nested,  place_of(event), event.category, event.name, *time, *time, 0,
                 event.arguments};
  switch (phase) {
    case 'X':
      return add_complete(event, slice);
    case 'B':
    case 'E':
      return pairing_.add({slice.place.pid, slice.place.tid}, phase == 'B' ? Pairing::begin : Pairing::end,
                          slice);
    case 'b':
    case 'S':
      return add_async(event, slice, Pairing::begin);
    case 'e':
    case 'F':
      return add_async(event, slice, Pairing::end);
    case 'C':
      return add_counters(event, slice);
    case 's':
    case 't':
    case 'f':
      return add_flow(event, slice,
                      phase == 's'   ? FlowEnd::start
                      : phase == 't' ? FlowEnd::step
                                     : FlowEnd::finish);
    default:
      slice.form = Slice::instant;
      interpreter_.add(slice);
  }
}

void Events::add_complete(const RawEvent& event, Slice& slice) {
  const std::optional<trace::Nanos> duration = nanoseconds(event.duration);
  if (!duration) return builder_.count_untimed();
  slice.end += *duration;
  const trace::TrackId track = interpreter_.add(slice);
  if (event.bound_flow.empty() || (!event.flows_in && !event.flows_out)) return;
  const FlowEnd end = !event.flows_in ? FlowEnd::start : event.flows_out ? FlowEnd::step : FlowEnd::finish;
  interpreter_.add_flow(track, slice.start, "", "flow", id_of(event.bound_flow), end);
}

void Events::add_async(const RawEvent& event, Slice& slice, Pairing::Edge edge) {
  slice.form = Slice::async;
  uint64_t lane = hash_of(event.scope, hash_of(event.category, id_of(event.id)));
  // The older phases do not nest, and their name is part of what they are known by.
  if (event.phase == "S" || event.phase == "F") lane = hash_of(event.name, lane);
  pairing_.add(
      {event.is_id_global ? INT64_MIN : slice.place.pid, static_cast<int64_t>(lane | uint64_t{1} << 63)},
      edge, slice);
}

void Events::add_counters(const RawEvent& event, const Slice& slice) {
  const std::string name = event.id.empty() ? std::string(event.name) : text("{}[{}]", event.name, event.id);
  const trace::TrackId track = builder_.tracks().process(slice.place.pid);
  for (const auto& [key, written] : event.arguments) {
    const double value = parse_real(written.bytes).value_or(NAN);
    if (!std::isfinite(value)) {
      builder_.skip("Counter values that are no number");
      continue;
    }
    const bool is_alone = event.arguments.size() == 1 && (key == "value" || key == event.name);
    builder_.add_metric(track, is_alone ? name : text("{} {}", name, key), "", slice.start, value);
  }
}

void Events::add_flow(const RawEvent& event, const Slice& slice, FlowEnd end) {
  interpreter_.add_flow(builder_.tracks().thread(slice.place), slice.start, event.category, event.name,
                        id_of(event.id), end);
}

void Events::add_metadata(const RawEvent& event) {
  const ThreadKey place = place_of(event);
  const std::string_view name = argument(event, "name");
  if (event.name == "process_name") {
    trace::Track& process = builder_.tracks().process_facts(place.pid);
    process.name = name;
    if (const auto rank = parse_decimal(argument(event, "rank"))) process.attributes.set("rank", *rank);
  } else if (event.name == "thread_name") {
    const std::optional<int64_t> real = parse_decimal(argument(event, "real tid"));
    real ? void(real_threads_[place] = *real) : void(builder_.tracks().thread_facts(place).name = trim(name));
  } else if (!event.name.ends_with("_sort_index") && event.name != "process_labels") {
    builder_.skip("Metadata events other than names");
  }
}

void Events::finish() {
  pairing_.finish([this](Pairing::Lane, const Slice& slice, std::string_view) { interpreter_.add(slice); });
  interpreter_.finish();
}

}  // namespace timeloom::import::chrome
