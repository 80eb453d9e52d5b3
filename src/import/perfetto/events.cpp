#include "import/perfetto/events.h"

#include "base/decimal.h"
#include "base/format.h"
#include "base/text.h"
#include "trace/perfetto_fields.h"

namespace timeloom::import::perfetto {
namespace {

namespace tag = trace::perfetto;
using FlowEnd = Interpreter::FlowEnd;

// The first part of a lane says what the second is.
enum : int64_t { lane_of_track = INT64_MIN, lane_of_id };

// What goes with a slice through the sort: one of these bytes, and then eight.
constexpr char counter_value = 'c';
constexpr char flow_start = 's';
constexpr char flow_step = 't';
constexpr char flow_finish = 'f';
constexpr char only_flow = 'o';

template <class Value>
void put_extra(std::string& extra, char what, Value value) {
  extra.append(1, what).append(bytes_of(value));
}

}  // namespace

struct Events::Parsed {
  Slice slice;
  std::optional<int64_t> time;
  std::optional<uint64_t> track;
  std::string_view legacy;
  uint64_t type = 0;
  std::string extra;
  Pairing::Lane lane{};
  Pairing::Edge edge = Pairing::whole;
};

void Events::describe_process(std::string_view descriptor) {
  const int64_t pid = field_of(descriptor, tag::process::pid).integer();
  const std::string_view name = field_of(descriptor, tag::process::name).bytes;
  if (!name.empty()) builder_.tracks().process_facts(pid).name = name;
  first_pid_ = first_pid_.value_or(pid);
}

ThreadKey Events::describe_thread(std::string_view descriptor) {
  const ThreadKey key = {field_of(descriptor, tag::thread::pid).integer(),
                         field_of(descriptor, tag::thread::tid).integer()};
  const std::string_view name = field_of(descriptor, tag::thread::name).bytes;
  if (!name.empty()) builder_.tracks().thread_facts(key).name = name;
  first_pid_ = first_pid_.value_or(key.pid);
  return key;
}

void Events::describe_track(std::string_view descriptor) {
  Described& track = tracks_[field_of(descriptor, tag::track::id).number];
  each_field(descriptor, [&](const ProtoField& field) {
    if (field.tag == tag::track::name || field.tag == tag::track::static_name) track.name = field.bytes;
    if (field.tag == tag::track::parent) track.parent = field.number;
    if (field.tag == tag::track::process) {
      describe_process(field.bytes);
      track.pid = field_of(field.bytes, tag::process::pid).integer();
    }
    if (field.tag == tag::track::thread) {
      const ThreadKey key = describe_thread(field.bytes);
      track.pid = key.pid;
      track.tid = key.tid;
    }
    if (field.tag != tag::track::counter) return;
    const uint64_t unit = field_of(field.bytes, tag::counter::unit).number;
    track.unit = unit == 1 ? "ns" : unit == 3 ? "B" : field_of(field.bytes, tag::counter::unit_name).bytes;
    track.multiplier =
        static_cast<double>(std::max<int64_t>(field_of(field.bytes, tag::counter::multiplier).integer(), 1));
    track.is_incremental = field_of(field.bytes, tag::counter::is_incremental).number != 0;
  });
}

JsonMember Events::read_argument(std::string_view message, const Sequence& sequence, int depth) {
  namespace argument = tag::argument;
  constexpr int deepest = 16;
  JsonMember member;
  std::string nested;
  const auto keep = [this](std::string bytes) -> std::string_view {
    return texts_.emplace_front(std::move(bytes));
  };
  each_field(message, [&](const ProtoField& field) {
    if (field.tag == argument::name_id) member.key = sequence.text(Sequence::argument_name, field.number);
    if (field.tag == argument::name) member.key = field.bytes;
    if (field.tag == argument::boolean) member.value = {field.number != 0 ? "true" : "false"};
    if (field.tag == argument::natural) member.value = {keep(std::to_string(field.number))};
    if (field.tag == argument::integer) member.value = {keep(std::to_string(field.integer()))};
    if (field.tag == argument::real) member.value = {keep(text("{}", field.real()))};
    if (field.tag == argument::pointer) member.value = {keep(text("{:#x}", field.number)), JsonValue::text};
    if (field.tag == argument::text) member.value = {field.bytes, JsonValue::text};
    if (field.tag == argument::json) member.value = {field.bytes, JsonValue::nested};
    if (field.tag == argument::text_id) {
      member.value = {sequence.text(Sequence::argument_text, field.number), JsonValue::text};
    }
    if ((field.tag != argument::member && field.tag != argument::item) || depth == deepest) return;
    nested += !nested.empty() ? ',' : field.tag == argument::member ? '{' : '[';
    const JsonMember inner = read_argument(field.bytes, sequence, depth + 1);
    if (nested[0] == '{') append_json_string(nested, inner.key);
    append_json(nested += nested[0] == '{' ? ":" : "", inner.value);
    if (nested.size() > trace::max_string_size) throw Error("an argument is over 1 MiB");
  });
  if (!nested.empty()) member.value = {keep(nested + (nested[0] == '{' ? '}' : ']')), JsonValue::nested};
  return member;
}

void Events::read_field(const ProtoField& field, Sequence& sequence, Parsed& event) {
  const auto add_category = [&](std::string_view name) {
    std::string_view& all = event.slice.category;
    if (all.size() < 1024) all = all.empty() ? name : texts_.emplace_front(text("{},{}", all, name));
  };
  switch (field.tag) {
    case tag::event::time_step:
      event.time = sequence.older_time(field.number);
      break;
    case tag::event::microseconds:
      event.time = static_cast<int64_t>(field.number * 1000);
      break;
    case tag::event::category_id:
      return field.each_number([&](uint64_t id) { add_category(sequence.text(Sequence::category, id)); });
    case tag::event::category:
      return add_category(field.bytes);
    case tag::event::name_id:
    case tag::event::name:
      event.slice.name = field.has_bytes ? field.bytes : sequence.text(Sequence::event_name, field.number);
      break;
    case tag::event::argument:
      return arguments_.push_back(read_argument(field.bytes, sequence, 0));
    case tag::event::legacy:
      event.legacy = field.bytes;
      break;
    case tag::event::type:
      event.type = field.number;
      break;
    case tag::event::track:
      event.track = field.number;
      break;
    case tag::event::integer:
    case tag::event::real:
      return put_extra(event.extra, counter_value,
                       field.tag == tag::event::real ? field.real() : static_cast<double>(field.integer()));
    case tag::event::old_flows:
    case tag::event::flows:
    case tag::event::old_ending_flows:
    case tag::event::ending_flows: {
      const bool goes_on = field.tag == tag::event::old_flows || field.tag == tag::event::flows;
      return field.each_number(
          [&](uint64_t id) { put_extra(event.extra, goes_on ? flow_step : flow_finish, id); },
          field.tag >= tag::event::flows);
    }
    default:
      break;
  }
}

// The phases of Chrome's JSON, which older writers use. False for one that is not imported.
bool Events::apply_legacy(const Sequence& sequence, Parsed& event) {
  const auto number = [&event](uint32_t inner) { return field_of(event.legacy, inner).number; };
  const auto phase = static_cast<char>(number(tag::legacy::phase));
  const uint64_t id =
      number(tag::legacy::id) + number(tag::legacy::local_id) + number(tag::legacy::global_id);
  Slice& slice = event.slice;
  if (number(tag::legacy::name_id) != 0) {
    slice.name = sequence.text(Sequence::event_name, number(tag::legacy::name_id));
  }
  if (phase == 'B' || phase == 'b' || phase == 'S') event.edge = Pairing::begin;
  if (phase == 'E' || phase == 'e' || phase == 'F') event.edge = Pairing::end;
  if (phase == 'X') {
    slice.end +=
        static_cast<int64_t>(std::min<uint64_t>(number(tag::legacy::duration), trace::time_limit / 1000)) *
        1000;
  }
  if (phase == 'i' || phase == 'I' || phase == 'R' || phase == 'n') slice.form = Slice::instant;
  if (phase == 'b' || phase == 'e' || phase == 'S' || phase == 'F') {
    slice.form = Slice::async;
    if (event.lane[0] == lane_of_track) slice.place = place_of(static_cast<uint64_t>(event.lane[1]));
    const uint64_t scope = number(tag::legacy::local_id) != 0 ? static_cast<uint64_t>(slice.place.pid) : 0;
    event.lane = {lane_of_id, static_cast<int64_t>(hash_of(slice.category, id + (scope << 40)))};
  }
  if (phase == flow_start || phase == flow_step || phase == flow_finish) {
    put_extra(event.extra, only_flow, uint64_t{0});
    put_extra(event.extra, phase, id);
  }
  if (phase != 0 && std::string_view("BEXiIRnbeSFstf").find(phase) != std::string_view::npos) return true;
  builder_.skip(phase != 0 ? text("Track events with the phase \"{}\"", phase) : "Track events with no type");
  return false;
}

void Events::add(std::string_view message, Sequence& sequence, std::optional<int64_t> time) {
  texts_.clear();
  arguments_.clear();
  Parsed event{.time = time};
  each_field(message, [&](const ProtoField& field) { read_field(field, sequence, event); });
  if (!event.time || *event.time < -trace::time_limit || *event.time > trace::time_limit) {
    return builder_.count_untimed();
  }
  Slice& slice = event.slice;
  slice.start = slice.end = *event.time;
  slice.arguments = arguments_;
  slice.place = sequence.thread();
  const uint64_t track = event.track.value_or(sequence.default_track());
  const bool is_on_thread = !event.track && track == 0 && slice.place != ThreadKey{};
  event.lane = is_on_thread ? Pairing::Lane{slice.place.pid, slice.place.tid}
                            : Pairing::Lane{lane_of_track, static_cast<int64_t>(track)};
  if (event.type == tag::event::begin) event.edge = Pairing::begin;
  if (event.type == tag::event::end) event.edge = Pairing::end;
  if (event.type == tag::event::instant) slice.form = Slice::instant;
  // A counter of 0 may go without its value.
  if (event.type == tag::event::counter && event.extra.empty()) put_extra(event.extra, counter_value, 0.0);
  if ((event.type >= tag::event::begin && event.type <= tag::event::counter) ||
      apply_legacy(sequence, event)) {
    pairing_.add(event.lane, event.edge, slice, event.extra);
  }
}

// A track that is neither a thread nor under one becomes a thread with its name, in the process above it.
ThreadKey Events::place_of(uint64_t id) {
  constexpr int deepest = 64;
  Described& own = tracks_[id];
  if (own.place) return *own.place;
  const Described* above = &own;
  for (int depth = 0; !above->pid && above->parent != 0 && depth < deepest; ++depth) {
    above = &tracks_[above->parent];
  }
  Tracks& tracks = builder_.tracks();
  const int64_t pid = above->pid.value_or(first_pid_.value_or(0));
  const ThreadKey place = {pid, above->tid ? *above->tid : tracks.id_of(text("Track {:x}", id))};
  if (!own.name.empty() && (!above->tid || above == &own)) tracks.thread_facts(place).name = own.name;
  return *(own.place = place);
}

void Events::write(Pairing::Lane lane, Slice& slice, std::string_view extra) {
  const auto track_id = static_cast<uint64_t>(lane[1]);
  if (lane[0] == lane_of_track) slice.place = place_of(track_id);
  std::vector<std::pair<char, uint64_t>> extras;
  for (ByteReader in(extra); !in.done();) {
    const char what = in.fixed<char>();
    extras.emplace_back(what, in.fixed<uint64_t>());
  }
  const auto find = [&extras](char what) {
    return std::ranges::find(extras, what, [](auto entry) { return entry.first; });
  };
  if (const auto value = find(counter_value); value != extras.end()) {
    Described& track = tracks_[track_id];
    track.sum =
        std::bit_cast<double>(value->second) * track.multiplier + (track.is_incremental ? track.sum : 0);
    return builder_.add_metric(builder_.tracks().process(slice.place.pid),
                               track.name.empty() ? slice.name : track.name, track.unit, slice.start,
                               track.sum);
  }
  // ROCm's tools draw a launch as a flow. Without annotations, that is all that links it to its work.
  const bool is_of_rocm = slice.category.starts_with("rocm_") || slice.category.ends_with("_api") ||
                          slice.category == "kernel_dispatch" || slice.category == "memory_copy";
  std::string correlation;
  if (is_of_rocm && !extras.empty()) {
    correlation = std::to_string(extras[0].second % 1'000'000'000'000'000'000);
    arguments_.assign(1, {"corr_id", {correlation}});
    arguments_.insert(arguments_.end(), slice.arguments.begin(), slice.arguments.end());
    slice.arguments = arguments_;
  }
  const bool is_only_flow = find(only_flow) != extras.end();
  if (is_only_flow && slice.category == "ac2g") return;
  const trace::TrackId track = is_only_flow ? builder_.tracks().thread(slice.place) : interpreter_.add(slice);
  for (const auto& [what, id] : extras) {
    if (what == only_flow || is_of_rocm) continue;
    interpreter_.add_flow(track, slice.start, is_only_flow ? slice.category : "",
                          is_only_flow ? slice.name : "flow", id,
                          what == flow_start  ? FlowEnd::start
                          : what == flow_step ? FlowEnd::step
                                              : FlowEnd::finish);
  }
}

void Events::finish() {
  pairing_.finish(
      [this](Pairing::Lane lane, Slice& slice, std::string_view extra) { write(lane, slice, extra); });
  interpreter_.finish();
}

}  // namespace timeloom::import::perfetto
