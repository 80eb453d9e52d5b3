#include "view/links.h"

#include <algorithm>

#include "trace/standard_types.h"

namespace timeloom::view {

using trace::LinkEnd;

namespace {

constexpr size_t most_kept_ends = 1'000'000;

}  // namespace

Links::End Links::end_of(trace::Batch& batch, EventId id, const Side& side, size_t column) {
  const trace::Event& event = batch.events()[id.index];
  if (side.first.empty()) return {event.track, static_cast<uint64_t>(event.start), event.end, event.end, id};
  const trace::Type& type = batch.type();
  const trace::Link& link = *std::ranges::find(type.columns[column].links, side.first, &trace::Link::kind);
  return {
      store_.run().scope_of(link, event.track), batch.field(column)[id.index],
      side.second == LinkEnd::effect && trace::is_caused_until_its_end(type, link) ? event.end : event.start,
      event.end, id};
}

Store::Scan Links::scan_for(const Side& side, trace::Interval window, bool is_backwards, const Check& check) {
  const auto [found, is_new] = types_.try_emplace(side);
  if (is_new) {
    const Store::Turn turn(store_);
    found->second = store_.run().matching([&side](const trace::Type& type) {
      return side.first.empty() ? is_companion(type)
                                : type.shape < trace::Shape::row && type.link_column(side.first, side.second);
    });
  }
  return {[&wanted = found->second](trace::TypeId type) {
            return number(type) < wanted.size() && wanted[number(type)];
          },
          window, is_backwards, check};
}

bool Links::may_have(const Place& place, uint64_t value, const Check& check) {
  const Side& side = place.first;
  if (side.first.empty()) return true;
  auto known = values_.find(place);
  if (known == values_.end()) {
    std::pair<uint64_t, uint64_t> range = {UINT64_MAX, 0};
    store_.scan_blocks(place.second, scan_for(side, {}, false, check), [&](BlockId, trace::Batch& batch) {
      const trace::Field values = batch.field(batch.type().link_column(side.first, side.second));
      for (size_t row = 0; row < batch.size(); ++row) {
        if (values[row] != 0) {
          range = {std::min(range.first, values[row]), std::max(range.second, values[row])};
        }
      }
    });
    known = values_.emplace(place, range).first;
  }
  return known->second.first <= value && value <= known->second.second;
}

// In order of time. They last until the next call.
std::span<const Links::End> Links::matching(const Place& place, const End& own, const Check& check) {
  if (!may_have(place, own.value, check)) return {};
  auto known = ends_.find(place);
  if (known == ends_.end()) {
    if (end_count_ > most_kept_ends) ends_.clear(), end_count_ = 0;
    const Side& side = place.first;
    std::vector<End> ends;
    store_.scan_blocks(place.second, scan_for(side, {}, false, check),
                       [&](BlockId block, trace::Batch& batch) {
                         const size_t column = batch.type().link_column(side.first, side.second).value_or(0);
                         for (uint32_t row = 0; row < batch.size(); ++row) {
                           ends.push_back(end_of(batch, {block, row}, side, column));
                         }
                       });
    std::ranges::stable_sort(ends, {}, &End::key);
    end_count_ += ends.size();
    known = ends_.emplace(place, std::move(ends)).first;
  }
  const auto key_of = [](const End& end) { return std::pair(end.scope, end.value); };
  return std::ranges::equal_range(known->second, key_of(own), {}, key_of);
}

// The latest cause before the effect. Of a launch, that is the runtime's call, and not the driver's inside
// it.
std::optional<Links::End> Links::cause_of(const std::string& kind, const End& effect, const Check& check) {
  const Side side = {kind, LinkEnd::cause};
  const bool is_launch = kind == trace::link_kind::launch;
  std::optional<End> best;
  Store::Scan scan = scan_for(side, {-trace::time_limit, effect.time}, true, check);
  store_.scan_segments(scan, [&](uint32_t segment) {
    const std::span<const End> causes = matching({side, segment}, effect, check);
    auto at = std::ranges::upper_bound(causes, effect.time, {}, &End::time);
    for (int tried = 0; tried < 3 && at != causes.begin(); ++tried) {
      const End& cause = *--at;
      if (cause.id != effect.id &&
          (!best || (is_launch ? cause.end >= best->end : cause.time > best->time))) {
        best = cause;
      }
    }
    if (best) scan.window.start = best->time;
  });
  return best;
}

// Those up to the next cause with the same value.
std::vector<Links::End> Links::effects_of(const std::string& kind, const End& cause, const Check& check) {
  const Side causes = {kind, LinkEnd::cause}, effects = {kind, LinkEnd::effect};
  Store::Scan scan =
      scan_for(causes, {kind == trace::link_kind::launch ? cause.end + 1 : cause.time + 1}, false, check);
  store_.scan_segments(scan, [&](uint32_t segment) {
    const std::span<const End> later = matching({causes, segment}, cause, check);
    const auto next = std::ranges::lower_bound(later, scan.window.start, {}, &End::time);
    if (next != later.end()) scan.window.end = std::min(scan.window.end, next->time - 1);
  });
  std::vector<End> found;
  scan = scan_for(effects, {cause.time, scan.window.end}, false, check);
  store_.scan_segments(scan, [&](uint32_t segment) {
    const std::span<const End> all = matching({effects, segment}, cause, check);
    auto at = std::ranges::lower_bound(all, cause.time, {}, &End::time);
    for (; at != all.end() && at->time <= scan.window.end && found.size() < most_effects; ++at) {
      if (at->id != cause.id) found.push_back(*at);
    }
  });
  return found;
}

std::vector<Linked> Links::of(EventId id, const Check& check) {
  const std::lock_guard lock(mutex_);
  std::vector<std::pair<Side, End>> own;
  {
    const Store::Turn turn(store_);
    trace::Batch& batch = store_.batch_of(id);
    for (size_t column = 0; column < batch.type().columns.size(); ++column) {
      for (const trace::Link& link : batch.type().columns[column].links) {
        const Side side = {link.kind, link.end};
        if (!link.kind.empty() && batch.field(column)[id.index] != 0) {
          own.emplace_back(side, end_of(batch, id, side, column));
        }
      }
    }
  }
  std::vector<Linked> linked;
  for (const auto& [side, end] : own) {
    if (side.second == LinkEnd::cause) {
      for (const End& effect : effects_of(side.first, end, check)) {
        linked.push_back({side.first, LinkEnd::effect, effect.id});
      }
    } else if (const std::optional<End> cause = cause_of(side.first, end, check)) {
      linked.push_back({side.first, LinkEnd::cause, cause->id});
    }
  }
  return linked;
}

std::vector<EventId> Links::companions_of(EventId id, const Check& check) {
  const std::lock_guard lock(mutex_);
  End own{};
  {
    const Store::Turn turn(store_);
    own = end_of(store_.batch_of(id), id, {}, 0);
  }
  std::vector<EventId> found;
  store_.scan_segments(scan_for({}, {own.end, own.end}, false, check), [&](uint32_t segment) {
    for (const End& other :
         std::ranges::equal_range(matching({{}, segment}, own, check), own.end, {}, &End::time)) {
      if (found.size() < 4) found.push_back(other.id);
    }
  });
  return found;
}

}  // namespace timeloom::view
