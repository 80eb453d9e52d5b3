#include "export/timeline.h"

#include <algorithm>
#include <queue>

#include "base/bytes.h"
#include "base/console.h"
#include "base/format.h"
#include "base/keyed_sorter.h"
#include "trace/standard_types.h"

namespace timeloom::exports {
namespace {

using trace::Nanos;
using trace::TrackId;
// The lane, the start, the negated end, and the order among equals. That is odd for an event, and one less
// for the ends of its flows.
using Key = KeyedSorter::Key;

constexpr int layer_bits = 16;

// Gives each span of a track the first lane where it nests, or failing that the one where it fits best.
class Lanes {
 public:
  size_t place(trace::Interval time) {
    for (; !ends_.empty() && ends_.top().first <= time.start; ends_.pop()) {
      change(ends_.top().second, [](std::vector<Nanos>& stack) { stack.pop_back(); });
    }
    while (!first_.empty() && first_.back() <= time.start) first_.pop_back();
    if (first_.empty() || first_.back() >= time.end) {
      first_.push_back(time.end);
      return 0;
    }
    const auto fitting = by_room_.lower_bound({time.end, 0});
    const size_t lane = fitting != by_room_.end() ? fitting->second : others_.size();
    others_.resize(std::max(others_.size(), lane + 1));
    change(lane, [&time](std::vector<Nanos>& stack) { stack.push_back(time.end); });
    ends_.emplace(time.end, lane);
    return lane + 1;
  }

 private:
  template <class Change>
  void change(size_t lane, const Change& apply) {
    std::vector<Nanos>& stack = others_[lane];
    by_room_.erase({stack.empty() ? INT64_MAX : stack.back(), lane});
    apply(stack);
    by_room_.emplace(stack.empty() ? INT64_MAX : stack.back(), lane);
  }

  // The ends of the open spans.
  std::vector<Nanos> first_;
  std::vector<std::vector<Nanos>> others_;
  std::set<std::pair<Nanos, size_t>> by_room_;
  std::priority_queue<std::pair<Nanos, size_t>, std::vector<std::pair<Nanos, size_t>>, std::greater<>> ends_;
};

class Walk {
 public:
  Walk(trace::Run& run, TimelineVisitor& visitor, trace::Interval window)
      : run_(run), visitor_(visitor), window_(window) {}

  uint64_t run(const trace::TypeFilter& filter, Flows flows) {
    run_.scan(filter, window_, [&](trace::Batch& batch) { add(batch, flows); });
    join_links();
    events_.drain([this](const Key& key, std::string_view record) { distribute(key, record); });
    overflow_.drain([this](const Key& key, std::string_view record) {
      (key[3] & 1) == 0 ? void(flows_.emplace_back(record)) : show(key, record);
    });
    close_lane();
    return backwards_;
  }

 private:
  int64_t layer_of(const trace::Type& type) {
    const bool is_shared = type.shape == trace::Shape::instant || is_on_first_lane(type);
    std::string_view label =
        type.has(trace::role::call_stack) ? trace::role::call_stack : std::string_view(type.name);
    if (type.roles.empty() && !type.attributes.get("category").empty()) {
      label = type.attributes.get("category");
    }
    return std::min<int64_t>(layers_.intern(is_shared ? "" : label), (1 << layer_bits) - 1);
  }

  void add(trace::Batch& batch, Flows flows) {
    const trace::Type& type = batch.type();
    const int64_t layer = layer_of(type);
    std::vector<trace::Field> fields(type.columns.size());
    for (size_t i = 0; i < fields.size(); ++i) fields[i] = batch.field(i);
    const trace::Field depths = batch.field("depth");
    // Of two with the same times, a range is around a call.
    const uint64_t least_rank = type.has(trace::role::range) ? 0 : is_flow(type) ? 1023 : 1022;
    std::string record;
    for (size_t row = 0; row < batch.size(); ++row) {
      const trace::Event& event = batch.events()[row];
      if (!window_.overlaps({event.start, event.end})) continue;
      const uint64_t rank = std::max(least_rank, std::min<uint64_t>(depths[row], 1021));
      const Key key = {int64_t{number(event.track)} << layer_bits | layer, event.start, -event.end,
                       static_cast<int64_t>(rank << 50 | total_++ << 1 | 1)};
      record.clear();
      for (const uint32_t part : {number(batch.type_id()), number(event.name), uint32_t{event.flags}}) {
        put_varint(record, part);
      }
      for (size_t i = 0; i < fields.size(); ++i) {
        put_varint(record, fields[i][row]);
        if (flows == Flows::with && fields[i][row] != 0) {
          add_links(type, type.columns[i], fields[i][row], event, key);
        }
      }
      events_.add(key, record);
    }
  }

  void add_links(const trace::Type& type, const trace::Column& column, uint64_t value,
                 const trace::Event& event, const Key& key) {
    for (const trace::Link& link : column.links) {
      const bool is_effect = link.end == trace::LinkEnd::effect;
      const bool is_late = is_effect && trace::is_caused_until_its_end(type, link);
      const int64_t group =
          int64_t{kinds_.intern(link.kind)} << 32 | number(run_.scope_of(link, event.track));
      // What is both ends of a link is not its own cause.
      links_.add({group, static_cast<int64_t>(value), is_late ? event.end : event.start,
                  is_effect                 ? 1
                  : column.links.size() > 1 ? 2
                                            : 0},
                 bytes_of(key));
    }
  }

  void join_links() {
    std::pair<int64_t, int64_t> link;
    std::optional<Key> cause;
    uint64_t early = 0;
    uint64_t id = 0;
    links_.drain([&](const Key& key, std::string_view record) {
      if (std::exchange(link, {key[0], key[1]}) != link) cause.reset(), early = 0;
      const auto event = load<Key>(record.data());
      const auto kind = static_cast<uint32_t>(key[0] >> 32);
      if (key[3] != 1) {
        backwards_ += kinds_[kind] == trace::link_kind::launch ? std::exchange(early, 0) : 0;
        cause = event;
      } else if (!cause) {
        ++early;
      } else {
        ++id;
        add_flow(*cause, {id, (*cause)[1], kind, false});
        add_flow(event, {id, std::clamp((*cause)[1] + 1, event[1], -event[2]), kind, true});
      }
    });
  }

  struct StoredFlow {
    uint64_t id;
    Nanos time;
    uint32_t kind;
    uint32_t is_effect;
  };
  void add_flow(Key event, const StoredFlow& flow) {
    --event[3];
    events_.add(event, bytes_of(flow));
  }

  void distribute(Key key, std::string_view record) {
    if ((key[3] & 1) == 0) return void(flows_.emplace_back(record));
    if (std::exchange(placing_, key[0]) != key[0]) {
      lanes_ = {};
      first_overflow_ = overflow_lanes_.size();
    }
    const size_t lane = key[1] == -key[2] ? 0 : lanes_.place({key[1], -key[2]});
    if (lane == 0) return show(key, record);
    if (first_overflow_ + lane > overflow_lanes_.size()) overflow_lanes_.emplace_back(key[0], lane);
    key[0] = INT64_MIN + static_cast<int64_t>(first_overflow_ + lane - 1);
    overflow_.add(key, record);
    --key[3];
    for (const std::string& flow : std::exchange(flows_, {})) overflow_.add(key, flow);
  }

  void close_before(Nanos time) {
    for (; !open_.empty() && open_.back().end <= time; open_.pop_back()) visitor_.end(open_.back());
  }

  void close_lane() {
    close_before(INT64_MAX);
    if (std::exchange(is_lane_open_, false)) visitor_.close_lane();
  }

  void open_lane(int64_t id) {
    close_lane();
    showing_ = id;
    is_lane_open_ = true;
    const auto [place, lane] =
        id < 0 ? overflow_lanes_[static_cast<size_t>(id - INT64_MIN)] : std::pair(id, size_t{0});
    track_ = TrackId{static_cast<uint32_t>(place >> layer_bits)};
    const std::string layer(layers_[static_cast<uint32_t>(place & ((1 << layer_bits) - 1))]);
    visitor_.open_lane({track_, lane == 0       ? layer
                                : layer.empty() ? text("overlap {}", lane)
                                                : text("{} {}", layer, lane + 1)});
  }

  void show(const Key& key, std::string_view record) {
    if (++done_ % 65536 == 0) {
      console::progress("Exporting", done_, total_);
      run_.check();
    }
    if (!is_lane_open_ || showing_ != key[0]) open_lane(key[0]);
    ByteReader in(record);
    const trace::TypeId type{in.varint32()};
    const trace::Event event = {track_, key[1], -key[2], trace::StringId{in.varint32()},
                                static_cast<uint8_t>(in.varint())};
    for (values_.clear(); !in.done();) values_.push_back(in.varint());
    const Item item = {run_.type(type), type, event, values_};
    close_before(event.start);
    if (item.type.shape != trace::Shape::span && flows_.empty()) {
      if (!is_flow(item.type)) visitor_.point(item);
      return;
    }
    if (!is_flow(item.type) || open_.empty()) {
      visitor_.begin(item);
      open_.push_back(event);
    }
    for (const std::string& bytes : flows_) {
      const auto flow = load<StoredFlow>(bytes.data());
      const std::string_view kind = kinds_[flow.kind];
      visitor_.flow({flow.id, flow.time, kind.size() > 5 && kind.starts_with("flow ") ? kind.substr(5) : kind,
                     flow.is_effect != 0});
    }
    flows_.clear();
  }

  trace::Run& run_;
  TimelineVisitor& visitor_;
  trace::Interval window_;
  KeyedSorter events_;
  KeyedSorter links_;
  KeyedSorter overflow_;
  StringTable layers_;
  StringTable kinds_;
  uint64_t total_ = 0;
  uint64_t done_ = 0;
  uint64_t backwards_ = 0;

  int64_t placing_ = -1;
  Lanes lanes_;
  // For each: the track and layer, and which lane of those it is.
  std::vector<std::pair<int64_t, size_t>> overflow_lanes_;
  size_t first_overflow_ = 0;

  bool is_lane_open_ = false;
  int64_t showing_ = 0;
  TrackId track_{};
  std::vector<trace::Event> open_;
  // Those of the event that comes next.
  std::vector<std::string> flows_;
  std::vector<uint64_t> values_;
};

}  // namespace

uint64_t walk_timeline(trace::Run& run, const trace::TypeFilter& filter, Flows flows,
                       TimelineVisitor& visitor, trace::Interval window) {
  return Walk(run, visitor, window)
      .run([&filter](const trace::Type& type) { return type.shape != trace::Shape::row && filter(type); },
           flows);
}

bool is_on_first_lane(const trace::Type& type) {
  if (type.has(trace::role::range)) return type.attributes.get("style") != trace::range_style::start_end;
  return type.has(trace::role::call) || type.has(trace::role::graph) || trace::is_device_work(type);
}

bool is_flow(const trace::Type& type) {
  return type.shape == trace::Shape::instant && type.name == trace::flow_type_name;
}

Nanos shift_to_positive(const trace::Run& run) {
  Nanos first = 0;
  for (const auto& file : run.files()) first = std::min(first, file->time().start);
  return -first;
}

}  // namespace timeloom::exports
