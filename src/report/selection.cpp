#include "report/selection.h"

#include "base/error.h"
#include "base/format.h"
#include "base/sorter.h"
#include "base/text.h"
#include "trace/standard_types.h"

namespace timeloom::report {
namespace {

using trace::Interval;

struct Instance {
  Interval time;
  auto key() const { return std::pair(time.start, -time.end); }
};

Interval find_range(trace::Run& run, const RangeFilter& filter) {
  constexpr size_t most_suggested = 10000;
  Sorter<Instance> instances;
  std::set<std::pair<trace::StringId, trace::TypeId>> others;
  const trace::StringId wanted = run.names().intern(filter.name);
  run.scan(trace::with_role(trace::role::range), {}, [&](trace::Batch& batch) {
    const bool is_in_domain = filter.domain == "*" || batch.type().attributes.get("domain") == filter.domain;
    for (const trace::Event& event : batch.events()) {
      if (is_in_domain && event.name == wanted) {
        instances.add({{event.start, event.end}});
      } else if (others.size() < most_suggested) {
        others.emplace(event.name, batch.type_id());
      }
    }
  });
  if (instances.size() == 0) {
    std::vector<std::string> names;
    std::string hint;
    for (const auto& [name, type] : others) {
      const std::string_view domain = run.type(type).attributes.get("domain");
      names.push_back(text("{}{}{}", run.names()[name], domain.empty() ? "" : "@", domain));
      if (name == wanted) hint = text(" Did you mean {}?", names.back());
    }
    throw Error(text("no range is named \"{}\"{}.{} `stats -r nvtx_sum` lists them as domain:name.",
                     filter.name,
                     filter.domain.empty()  ? " in the default domain"
                     : filter.domain == "*" ? ""
                                            : " in the domain " + filter.domain,
                     hint.empty() ? suggestion(filter.name, names) : hint));
  }
  if (filter.instance >= instances.size()) {
    throw Error(text("the range \"{}\" has {}. They are counted from 0, so /{} is the last.", filter.name,
                     count_of(instances.size(), "instance"), instances.size() - 1));
  }
  Interval found;
  uint64_t place = 0;
  instances.for_each([&](const Instance& instance) {
    if (place++ == filter.instance) found = instance.time;
  });
  return found;
}

}  // namespace

Interval parse_time_filter(std::string_view given) {
  const std::vector<std::string_view> parts = split(given, '/');
  const auto limit = [&](size_t part, trace::Nanos otherwise) {
    if (parts.size() == 2 && trim(parts[part]).empty()) return otherwise;
    const std::optional<int64_t> time = parts.size() == 2 ? parse_time(parts[part], 1) : std::nullopt;
    if (!time) {
      throw wrong_call(
          text("--filter-time cannot be \"{}\". Write START/END, in nanoseconds or with units, as in "
               "1.5s/2s. Either may be left out.",
               given));
    }
    return std::min(*time, trace::time_limit);
  };
  const Interval window = {limit(0, -trace::time_limit), limit(1, trace::time_limit)};
  if (window.empty())
    throw wrong_call(text("--filter-time {} ends before it starts. Write START/END.", given));
  return window;
}

RangeFilter parse_range_filter(std::string_view given) {
  RangeFilter filter;
  std::vector<std::string> parts = split_escaped(given, '/');
  // A slash that no number follows is part of the name, as in "train/step".
  if (const std::optional<int64_t> index = parts.size() > 1 ? parse_integer(parts.back()) : std::nullopt;
      index && *index >= 0) {
    filter.instance = static_cast<uint64_t>(*index);
    parts.pop_back();
  }
  std::tie(filter.name, filter.domain) = trace::parse_range_and_domain(join(parts, "/"));
  if (filter.name.empty()) throw wrong_call("--filter-nvtx needs the name of a range: RANGE[@DOMAIN][/N].");
  return filter;
}

Selection select(trace::Run& run, Interval time, const std::optional<RangeFilter>& range) {
  if (!range) return {time};
  const Interval found = find_range(run, *range);
  Selection selection = {{std::max(time.start, found.start), std::min(time.end, found.end)}};
  if (selection.window.empty()) {
    throw Error(text("the range \"{}\" runs from {} to {} ns, outside --filter-time. Leave one filter out.",
                     range->name, found.start, found.end));
  }
  auto& launches = selection.launches.emplace();
  run.scan(trace::is_launch_call, selection.window, [&](trace::Batch& batch) {
    const trace::Field ids =
        batch.field(batch.type().link_column(trace::link_kind::launch, trace::LinkEnd::cause));
    for (size_t row = 0; const trace::Event& event : batch.events()) {
      if (selection.window.overlaps({event.start, event.start}))
        launches.emplace(run.process_of(event.track), ids[row]);
      ++row;
    }
  });
  return selection;
}

}  // namespace timeloom::report
