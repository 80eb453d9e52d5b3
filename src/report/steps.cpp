#include "report/steps.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "base/format.h"
#include "base/text.h"
#include "report/repeats.h"
#include "trace/kernel_name.h"
#include "trace/standard_types.h"

namespace timeloom::report {
namespace {

using trace::Interval;
using trace::Nanos;
using trace::TrackId;
namespace role = trace::role;

constexpr size_t least_steps = 3;
// Calls, and kernels taken several at a time, are often even by chance.
constexpr size_t least_if_weak = 5;
constexpr size_t most_ranges = 32;
constexpr size_t most_names_on_track = 256;
constexpr size_t most_tracks = 3;
// A loop may have no kernel that runs just once in each turn.
constexpr size_t most_in_turn = 8;
constexpr size_t sampled_steps = 64;
constexpr std::string_view profiler_step = "ProfilerStep##";
constexpr std::string_view loader_prefix = "enumerate(DataLoader)#";

double median_of(std::vector<double> values) {
  const auto middle = values.begin() + static_cast<ptrdiff_t>((values.size() - 1) / 2);
  std::ranges::nth_element(values, middle);
  return *middle;
}

// measure(i) for some of the i below `count`: neighbours in pairs, so that no period hides between them.
template <class Measure>
std::vector<double> sample(size_t count, const Measure& measure) {
  std::vector<double> values;
  for (size_t i = 0; i < std::min(count, sampled_steps); ++i) {
    const size_t at = count <= sampled_steps ? i : i / 2 * 2 * count / sampled_steps + i % 2;
    values.push_back(static_cast<double>(measure(at)));
  }
  return values;
}

// Whether most are within this factor of their median.
bool are_alike(const std::vector<double>& values, double factor) {
  const double median = median_of(values);
  const auto alike = std::ranges::count_if(
      values, [=](double value) { return value <= median * factor && value * factor >= median; });
  return median > 0 && static_cast<double>(alike) >= 0.75 * static_cast<double>(values.size());
}

// A step starts at every `group`th span of a series.
struct Beat {
  const Series* series;
  size_t group = 1;

  size_t count() const { return (series->times.size() + group - 1) / group; }
  Nanos start(size_t step) const { return series->times[step * group].start; }
  std::vector<double> periods() const {
    return sample(count() - 1, [this](size_t step) { return start(step + 1) - start(step); });
  }
  // Where the last step would end if it were as long as most.
  Nanos usual_end() const { return start(count() - 1) + static_cast<Nanos>(median_of(periods())); }
  bool is_even() const { return are_alike(periods(), 1.5); }
};

std::span<const Interval> starting_in(const Series& series, Nanos from, Nanos until) {
  return {std::ranges::lower_bound(series.times, from, {}, &Interval::start),
          std::ranges::lower_bound(series.times, until, {}, &Interval::start)};
}

// No start ends the last step, so it ends with the last span of the loop that begins within a usual period.
Nanos end_of_last(const Beat& beat, const std::vector<Series>& others) {
  const Nanos start = beat.start(beat.count() - 1);
  const Nanos until = beat.usual_end();
  Nanos end = beat.series->times.back().end;
  for (const Series& other : others) {
    if (other.track != beat.series->track || other.count + 1 < beat.count()) continue;
    for (const Interval& time : starting_in(other, start, until)) end = std::max(end, time.end);
  }
  return end;
}

size_t count_warm_up(const std::vector<Interval>& times) {
  if (times.size() < least_steps) return 0;
  const auto length = [&times](size_t step) {
    return static_cast<double>(times[step].end - times[step].start);
  };
  const double median = median_of(sample(times.size(), length));
  // Where steps differ much anyway, a slow first one is nothing special.
  const double spread =
      median_of(sample(times.size(), [&](size_t i) { return std::abs(length(i) - median); }));
  size_t count = 0;
  while (count < times.size() / 2 && length(count) > median + std::max(median / 2, 5 * spread)) ++count;
  return count;
}

// A last step under `least_last` of the usual length is only a loop's last test, or was cut off.
Steps make_steps(Query& query, const Beat& beat, const std::vector<Series>& others, const std::string& basis,
                 double least_last) {
  const uint64_t each = beat.group * beat.series->stride;
  Steps steps = {each == 1 ? basis : text("{}, {} at a time", basis, each),
                 query.run().process_of(beat.series->track)};
  steps.times.reserve(beat.count());
  for (size_t i = 0; i + 1 < beat.count(); ++i) {
    if (beat.start(i + 1) > beat.start(i)) steps.times.push_back({beat.start(i), beat.start(i + 1)});
  }
  const Interval last = {beat.start(beat.count() - 1), end_of_last(beat, others)};
  if (beat.series->stride == 1 &&
      static_cast<double>(last.end - last.start) > least_last * median_of(beat.periods())) {
    steps.times.push_back(last);
  }
  if (steps.times.size() < 2) return {};
  steps.warm_up = count_warm_up(steps.times);
  return steps;
}

trace::StringId name_of(const Series& series) { return trace::StringId{static_cast<uint32_t>(series.label)}; }

std::string quoted(const char* noun, std::string_view name) {
  constexpr size_t longest = 80;
  const std::string whole = printable(name.substr(0, 8 * longest));
  const std::string_view shown = cut_to_width(whole, longest);
  return text("the {} \"{}{}\"", noun, shown, shown.size() < whole.size() ? "…" : "");
}

void keep_heaviest(std::vector<Series>& all, size_t most) {
  std::ranges::stable_sort(all, std::greater(), &Series::total);
  all.resize(std::min(all.size(), most));
}

Steps from_frames(Query& query) {
  const trace::TypeFilter frames = trace::with_role(role::frame);
  std::vector<Series> surfaces = count_series(query, frames);
  std::erase_if(surfaces, [](const Series& surface) { return surface.count < least_steps; });
  keep_heaviest(surfaces, 1);
  collect_times(query, frames, surfaces);
  if (surfaces.empty() || surfaces[0].times.size() < 2) return {};
  return make_steps(query, {surfaces.data()}, {}, "frames", 0);
}

bool nests_in_itself(const Series& range) {
  size_t nested = 0;
  for (size_t i = 1; i < range.times.size(); ++i) nested += range.times[i].end <= range.times[i - 1].end;
  return nested * 10 > range.times.size();
}

// With the ranges that take turns with it, as "load", "forward" and "backward" do with no range around them.
double time_in_loop(const Series& range, const std::vector<Series>& ranges) {
  const Interval whole = {range.times.front().start, range.times.back().end};
  double total = 0;
  for (const Series& other : ranges) {
    const bool takes_turns = other.track == range.track && other.count == range.count &&
                             whole.overlaps({other.times.front().start, other.times.back().end});
    if (takes_turns) total += other.total;
  }
  return std::min(total, static_cast<double>(range.extent()));
}

// Of the ranges that fill about as much time as any, the one that repeats least, and then the first.
const Series* outermost(const std::vector<Series>& ranges) {
  std::vector<std::pair<const Series*, double>> loops;
  double most = 0;
  for (const Series& range : ranges) {
    if (range.times.size() < least_steps || nests_in_itself(range)) continue;
    const double time = time_in_loop(range, ranges);
    if (time < 0.8 * static_cast<double>(range.extent()) && !Beat{&range}.is_even()) continue;
    loops.emplace_back(&range, time);
    most = std::max(most, time);
  }
  std::erase_if(loops, [most](const auto& loop) { return loop.second < most / 2; });
  // The first must not be a trifle, which may be anywhere in a turn.
  std::erase_if(loops, [&](const auto& loop) {
    return std::ranges::any_of(ranges, [own = loop.first](const Series& other) {
      return other.track == own->track && other.count == own->count && other.total > 10 * own->total;
    });
  });
  const auto best = std::ranges::min_element(loops, {}, [](const auto& loop) {
    return std::tuple(loop.first->count, loop.first->times[0].start, -loop.first->total);
  });
  return best == loops.end() ? nullptr : best->first;
}

// The loader's last call has no turn after it, if it only ends the loop.
Steps from_loader(Query& query, const Series& loader, const std::vector<Series>& ranges) {
  Steps steps = make_steps(query, {&loader}, ranges, quoted("range", loader_prefix), 0.1);
  if (steps.times.size() > least_steps && steps.times.back().end == loader.times.back().end) {
    steps.times.pop_back();
  }
  return steps;
}

// Nothing if other sources should be tried. A trace of one ProfilerStep has no steps, whatever repeats in it.
std::optional<Steps> from_ranges(Query& query) {
  // PyTorch's operators repeat within a step. Its own traces tell them from annotations by their category.
  const auto filter = [](const trace::Type& type) {
    return type.has(role::range) &&
           (type.attributes.get("domain") != "PyTorch" || type.attributes.get("category").empty());
  };
  std::vector<Series> ranges = count_series(query, filter);
  const auto name = [&query](const Series& range) { return query.text(name_of(range)); };
  if (std::ranges::count(ranges, profiler_step, name) > 0) {
    std::erase_if(ranges, [&](const Series& range) { return name(range) != profiler_step; });
    keep_heaviest(ranges, 1);
    collect_times(query, filter, ranges);
    if (ranges.empty() || ranges[0].times.size() < 2) return Steps();
    return make_steps(query, {ranges.data()}, {}, quoted("range", "ProfilerStep#"), 0.1);
  }
  if (ranges.empty()) return std::nullopt;
  const double longest = std::ranges::max(ranges, {}, &Series::total).total;
  std::erase_if(ranges, [&](const Series& range) {
    return range.count < least_steps || name(range).starts_with("aten::") ||
           name(range).starts_with("autograd::");
  });
  // What repeats in a loader's workers is no step. Its own calls are uneven, as the workers finish in bursts.
  const auto is_loader = [&](const Series& range) { return name(range).starts_with(loader_prefix); };
  std::set<TrackId> loading;
  for (const Series& range : ranges) {
    if (is_loader(range)) loading.insert(query.run().process_of(range.track));
  }
  std::erase_if(ranges, [&](const Series& range) {
    return !loading.empty() && !loading.contains(query.run().process_of(range.track));
  });
  keep_heaviest(ranges, most_ranges);
  collect_times(query, filter, ranges);
  const Series* best = outermost(ranges);
  if (const auto loader = std::ranges::find_if(ranges, is_loader);
      loader != ranges.end() && loader->times.size() >= least_steps &&
      (best == nullptr || (query.run().type(best->type).attributes.get("domain") == "PyTorch" &&
                           best->count + 1 >= loader->count))) {
    return from_loader(query, *loader, ranges);
  }
  if (best == nullptr || static_cast<double>(best->extent()) < longest / 50) return std::nullopt;
  return make_steps(query, {best}, ranges, quoted("range", query.folded_text(name_of(*best))), 0.1);
}

// Whether the steps hold most of the time of a track's series, which come heaviest first.
bool holds_most(const Beat& beat, const std::vector<Series>& track) {
  const Nanos until = beat.usual_end();
  double inside = 0;
  double all = 0;
  for (const Series& series : track) {
    const size_t held = starting_in(series, beat.start(0), until).size();
    inside += series.total * static_cast<double>(held) / static_cast<double>(series.times.size());
    all += series.total;
  }
  return inside >= all / 2;
}

// The heaviest kernels that start in this time, each at its mean length, so that only their mix counts.
double work_between(const std::vector<Series>& track, Nanos from, Nanos until) {
  double work = 0;
  for (const Series& series : std::span(track).first(std::min<size_t>(track.size(), 16))) {
    const uint64_t count = starting_in(series, from, until).size() * series.stride;
    work += static_cast<double>(count) * series.total / static_cast<double>(series.count);
  }
  return work;
}

std::vector<double> strides_of(const Beat& beat, const std::vector<Series>& track) {
  return sample(beat.count() - 1,
                [&](size_t step) { return work_between(track, beat.start(step), beat.start(step + 1)); });
}

// A layer that repeats three times in a row is even by the number of strides, but not by their sum.
bool are_even_strides(const std::vector<double>& strides) {
  const double usual = median_of(strides) * static_cast<double>(strides.size());
  return are_alike(strides, 1.1) && usual >= 0.7 * std::accumulate(strides.begin(), strides.end(), 0.0);
}

// The series of the few tracks that have the most spans, each track's heaviest first.
std::vector<std::vector<Series>> busiest_tracks(std::vector<Series> all) {
  std::map<TrackId, std::pair<uint64_t, std::vector<Series>>> by_track;
  for (Series& series : all) {
    auto& [count, own] = by_track[series.track];
    count += series.count;
    own.push_back(std::move(series));
  }
  std::vector<std::vector<Series>> tracks;
  uint64_t most = 0;
  while (!by_track.empty() && tracks.size() < most_tracks) {
    const auto busiest = std::ranges::max_element(by_track, {}, [](auto& each) { return each.second.first; });
    auto& [count, own] = busiest->second;
    most = std::max(most, count);
    if (count < most / 2) break;
    keep_heaviest(tracks.emplace_back(std::move(own)), most_names_on_track);
    by_track.erase(busiest);
  }
  return tracks;
}

// The beat with the fewest steps that fits, and of those the first. Waits go before other calls.
template <class Fits>
std::optional<Beat> slowest_beat(const trace::Run& run, const std::vector<Series>& track, const Fits& fits) {
  std::vector<const Series*> order(track.size());
  std::ranges::transform(track, order.begin(), [](const Series& series) { return &series; });
  std::ranges::sort(order, {}, [&run](const Series* series) {
    return std::tuple(!run.type(series->type).has(role::wait), series->count, series->times[0].start);
  });
  for (size_t group = 1; group <= most_in_turn; ++group) {
    for (const Series* series : order) {
      const Beat beat = {series, group};
      const size_t least = group == 1 ? least_steps : least_if_weak * group;
      if (series->times.size() >= least && fits(beat) && holds_most(beat, track)) return beat;
    }
  }
  return std::nullopt;
}

Steps from_gpu_work(Query& query) {
  const auto filter = [](const trace::Type& type) { return type.has(role::kernel) || type.has(role::graph); };
  for (std::vector<Series>& queue : busiest_tracks(count_series(query, filter))) {
    collect_times(query, filter, queue);
    const std::optional<Beat> beat = slowest_beat(
        query.run(), queue, [&queue](const Beat& each) { return are_even_strides(strides_of(each, queue)); });
    if (!beat) continue;
    const char* noun = query.run().type(beat->series->type).has(role::graph) ? "graph" : "kernel";
    // A GPU may idle for most of a step, so the last goes by its work and not by its length.
    const bool is_last_whole = work_between(queue, beat->start(beat->count() - 1), beat->usual_end()) >=
                               median_of(strides_of(*beat, queue)) / 2;
    return make_steps(query, *beat, queue,
                      quoted(noun, trace::short_name(query.text(name_of(*beat->series)))),
                      is_last_whole ? 0 : HUGE_VAL);
  }
  return {};
}

// Helper threads poll and sleep at even times, whatever the program does. And launches that come at even
// times are no steps, or their kernels would have shown a stride.
bool may_mark_steps(Query& query, const Series& call) {
  const trace::Run& run = query.run();
  const trace::Type& type = run.type(call.type);
  const std::string_view name = query.text(name_of(call));
  const bool has_timeout = name.find("timed") != name.npos || name.find("clock") != name.npos;
  if (type.source != "osrt") return type.has(role::wait) || name.find("Memcpy") != name.npos;
  return run.tid(call.track) == run.pid(call.track) || (trace::waits_for_thread(type) && !has_timeout);
}

Steps from_calls(Query& query) {
  const trace::TypeFilter filter = trace::with_role(role::call);
  std::vector<Series> calls = count_series(query, filter);
  std::erase_if(calls, [&query](const Series& call) { return !may_mark_steps(query, call); });
  Interval whole = Interval::nothing();
  for (const auto& file : query.run().files()) whole.include(file->time());
  const Nanos length = std::min(whole.end, query.window().end) - std::max(whole.start, query.window().start);
  for (std::vector<Series>& thread : busiest_tracks(std::move(calls))) {
    collect_times(query, filter, thread);
    const std::optional<Beat> beat = slowest_beat(query.run(), thread, [length](const Beat& each) {
      return each.count() >= least_if_weak && each.is_even() &&
             median_of(each.periods()) * static_cast<double>(each.count()) >= static_cast<double>(length) / 4;
    });
    if (beat) {
      return make_steps(query, *beat, thread, quoted("call", query.text(name_of(*beat->series))), 0.5);
    }
  }
  return {};
}

}  // namespace

Steps find_steps(trace::Run& run, Interval window) {
  const Selection selection = {window};
  const Settings settings = {.fold_names = true};
  Query query(run, selection, settings, {}, {});
  if (Steps frames = from_frames(query); !frames.times.empty()) return frames;
  if (std::optional<Steps> ranges = from_ranges(query)) return std::move(*ranges);
  if (Steps work = from_gpu_work(query); !work.times.empty()) return work;
  return from_calls(query);
}

}  // namespace timeloom::report
