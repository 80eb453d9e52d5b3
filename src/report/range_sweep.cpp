#include "report/range_sweep.h"

#include <algorithm>

#include "base/format.h"
#include "base/text.h"
#include "trace/standard_types.h"

namespace timeloom::report {
namespace {

using trace::Interval;
using trace::Nanos;
using trace::TrackId;

bool is_push_pop(const trace::Type& type) {
  return type.attributes.get("style") == trace::range_style::push_pop;
}

// For each type, a number that it shares with the types whose ranges nest with its own. 0 if they do not
// nest.
std::vector<uint32_t> nesting_groups(const trace::Run& run) {
  std::map<std::array<std::string_view, 3>, uint32_t> numbers;
  std::vector<uint32_t> groups;
  for (const trace::Type& type : run.types()) {
    const std::array<std::string_view, 3> key = {type.source, type.attributes.get("domain"),
                                                 type.attributes.get("domain_id")};
    groups.push_back(is_push_pop(type) ? numbers.try_emplace(key, numbers.size() + 1).first->second : 0);
  }
  return groups;
}

// Without OS calls in the trace, a thread is taken to wait where it does nothing for much longer than the
// other's launch call takes.
bool is_long_gap(Interval gap, const Call& call) {
  const Nanos length = call.end - call.start;
  return gap.end - gap.start - length >= std::min<Nanos>(length, 50'000 / 9) * 9;
}

}  // namespace

class RangeSweep::Walk {
 public:
  Walk(RangeSweep& sweep, const VisitLaunch& on_launch, const VisitRange& on_close)
      : sweep_(sweep),
        on_launch_(on_launch),
        on_close_(on_close),
        groups_(nesting_groups(sweep.query_.run())),
        crosses_threads_(sweep.query_.has_argument("process")) {}

  void visit(const Item& item) {
    if (std::exchange(process_, item.process) != item.process) finish();
    if (item.kind == Item::range) return open_range(item);
    if (item.kind == Item::launch) return attribute(item);
    waiting_[item.span.thread] = {{item.span.start, item.span.end}, item.kind == Item::gap};
  }

  void finish() {
    close_replayed();
    for (auto& [thread, ranges] : open_) close_before(ranges, INT64_MAX);
    open_.clear();
    waiting_.clear();
  }

 private:
  // One thread's open ranges, in a stack for each nesting group.
  using Stacks = std::map<uint32_t, std::vector<Open>>;

  void close_before(Stacks& stacks, Nanos time) const {
    for (auto& [group, stack] : stacks) {
      const auto close = [&](const Open& open) {
        if (open.range.event.end < time && on_close_) on_close_(open.range);
        return open.range.event.end < time;
      };
      if (group == 0) std::erase_if(stack, close);
      while (!stack.empty() && close(stack.back())) stack.pop_back();
    }
  }

  void open_range(const Item& item) {
    const uint32_t group = groups_[number(item.type)];
    Stacks& stacks = open_[item.span.thread];
    if (group != 0 || stacks[0].size() % 64 == 63) close_before(stacks, item.span.start);
    std::vector<Open>& stack = stacks[group];
    RangeInstance range = {{item.span.thread, item.span.start, item.span.end, item.span.name, item.flags},
                           item.type,
                           group != 0,
                           ++last_id_};
    for (size_t place = stack.size(); group != 0 && place-- > 0;) {
      RangeInstance& parent = stack[place].range;
      if (parent.event.end < range.event.end) continue;
      range.parent = parent.id;
      range.level = parent.level + 1;
      ++parent.children;
      parent.child_time = std::min(parent.child_time + range.event.duration(), parent.event.duration());
      break;
    }
    stack.push_back({range});
  }

  void collect(TrackId thread, const Call& call) {
    const auto found = open_.find(thread);
    if (found == open_.end()) return;
    close_before(found->second, call.start);
    const auto before = static_cast<ptrdiff_t>(holders_.size());
    for (auto& [group, stack] : found->second) {
      for (Open& open : stack) {
        if (open.range.event.end >= call.end) holders_.push_back(&open);
      }
    }
    std::ranges::sort(holders_.begin() + before, holders_.end(), {},
                      [](const Open* open) { return open->range.id; });
  }

  void close_replayed() {
    for (const auto& [frame, open] : replayed_) {
      if (on_close_) on_close_(open.range);
    }
    replayed_.clear();
  }

  void collect_replayed(trace::StackId innermost, const Call& call) {
    trace::Run& run = sweep_.query_.run();
    std::vector<trace::StackId> frames;
    for (trace::StackId id = innermost; id != trace::StackId::none; id = run.names()[id].caller) {
      frames.insert(frames.begin(), id);
    }
    const size_t around_launch = holders_.size();
    for (const trace::StackId id : frames) {
      const trace::Frame& frame = run.names()[id];
      // A range such as "main" may be around both the capture and the launch.
      const bool is_held =
          std::ranges::any_of(std::span(holders_).first(around_launch), [&](const Open* open) {
            return open->range.event.name == frame.function &&
                   run.type(open->range.type).attributes.get("domain") == run.names()[frame.module];
          });
      if (is_held) continue;
      const auto [found, is_new] = replayed_.try_emplace(id);
      RangeInstance& range = found->second.range;
      if (is_new) {
        range = {{call.thread, call.start, call.end, frame.function},
                 sweep_.capture_types_.at(id),
                 true,
                 ++last_id_};
      }
      if (is_new && !holders_.empty() && holders_.back()->range.is_push_pop) {
        RangeInstance& parent = holders_.back()->range;
        range.parent = parent.id;
        range.level = parent.level + 1;
        ++parent.children;
      }
      holders_.push_back(&found->second);
    }
  }

  void attribute(const Item& item) {
    const Call& call = item.span;
    if (const std::pair launch(call.thread, call.start); std::exchange(launch_, launch) != launch) {
      close_replayed();
    }
    holders_.clear();
    std::erase_if(waiting_, [&](const auto& entry) { return entry.second.first.end < call.start; });
    for (const auto& [thread, wait] : waiting_) {
      const auto& [time, is_inferred] = wait;
      if (call && thread != call.thread && time.end >= call.end &&
          (!is_inferred || is_long_gap(time, call))) {
        collect(thread, call);
      }
    }
    if (!crosses_threads_ && !holders_.empty()) {
      ++sweep_.left_out_;
      sweep_.left_out_time_ = std::min(sweep_.left_out_time_ + item.work.duration(), trace::time_limit);
      holders_.clear();
    }
    if (call) collect(call.thread, call);
    if (call && item.work.capture_ranges != trace::StackId::none) {
      collect_replayed(item.work.capture_ranges, call);
    }
    for (Open* open : holders_) {
      ++open->range.operations;
      open->range.projected.include({item.work.start, item.work.end});
    }
    if (on_launch_) on_launch_(item.work, call, holders_);
  }

  RangeSweep& sweep_;
  const VisitLaunch& on_launch_;
  const VisitRange& on_close_;
  std::vector<uint32_t> groups_;
  bool crosses_threads_;
  TrackId process_ = TrackId::none;
  uint64_t last_id_ = 0;
  std::map<TrackId, Stacks> open_;
  std::map<TrackId, std::pair<Interval, bool>> waiting_;
  std::vector<Open*> holders_;
  // The ranges of the capture, for the launch that is being visited.
  std::pair<TrackId, Nanos> launch_;
  std::map<trace::StackId, Open> replayed_;
};

RangeSweep::RangeSweep(Query& query, GpuWork* work) : query_(query) {
  if (work != nullptr) {
    work->each_with_launch([this](const Work& piece, const Call& call) {
      items_.add({query_.run().process_of(piece.queue), Item::launch, 0, 0, {}, call, piece});
      declare_capture_ranges(piece.capture_ranges);
    });
    if (items_.size() == 0) return;
  }
  add_ranges(work != nullptr && query.has_argument("nvtx-name"));
  if (work != nullptr) add_waits();
}

void RangeSweep::declare_capture_ranges(trace::StackId ranges) {
  trace::Run& run = query_.run();
  for (; ranges != trace::StackId::none && !capture_types_.contains(ranges);
       ranges = run.names()[ranges].caller) {
    const std::string domain(run.names()[run.names()[ranges].module]);
    capture_types_[ranges] = run.declare(trace::plain_range_type({"nvtx", domain}));
  }
}

// A name from a range does not depend on whether the selection holds that range.
void RangeSweep::add_ranges(bool outside_selection_too) {
  trace::Run& run = query_.run();
  const auto add = [&](trace::Batch& batch, size_t row, const trace::Field& depths,
                       const trace::Field& end_threads) {
    const trace::Event& event = batch.events()[row];
    // A range that ends on another thread holds no stretch of either.
    if (end_threads[row] != 0 && end_threads.track(row) != event.track) return;
    threads_with_ranges_.insert(event.track);
    items_.add({run.process_of(event.track),
                Item::range,
                event.flags,
                static_cast<uint16_t>(depths[row]),
                batch.type_id(),
                {event.start, event.end, event.track, event.name}});
  };
  const Interval window = outside_selection_too ? Interval{} : query_.window();
  run.scan(trace::with_role(trace::role::range), window, [&](trace::Batch& batch) {
    const trace::Field depths = batch.field("depth");
    const trace::Field end_threads = batch.field("end_thread");
    for (size_t row = 0; row < batch.size(); ++row) {
      if (window.overlaps({batch.events()[row].start, batch.events()[row].end})) {
        add(batch, row, depths, end_threads);
      }
    }
  });
}

void RangeSweep::add_waits() {
  trace::Run& run = query_.run();
  std::set<TrackId> with_os_calls;
  run.scan(trace::with_role(trace::role::call, "osrt"), {}, [&](trace::Batch& batch) {
    const bool is_wait = trace::waits_for_thread(batch.type());
    for (const trace::Event& event : batch.events()) {
      const TrackId process = run.process_of(event.track);
      with_os_calls.insert(process);
      if (is_wait && threads_with_ranges_.contains(event.track)) {
        items_.add({process, Item::wait, 0, 0, {}, {event.start, event.end, event.track}});
      }
    }
  });

  // What a thread does itself: calls, and the starts and ends of ranges.
  struct Activity {
    TrackId thread;
    Interval time;
    auto key() const { return std::pair(thread, time.start); }
  };
  Sorter<Activity> activities;
  const auto is_activity = [](const trace::Type& type) {
    return type.has(trace::role::call) || type.has(trace::role::range);
  };
  run.scan(is_activity, {}, [&](trace::Batch& batch) {
    const bool is_range = batch.type().has(trace::role::range);
    for (const trace::Event& event : batch.events()) {
      if (!threads_with_ranges_.contains(event.track) ||
          with_os_calls.contains(run.process_of(event.track))) {
        continue;
      }
      activities.add({event.track, {event.start, is_range ? event.start : event.end}});
      if (is_range) activities.add({event.track, {event.end, event.end}});
    }
  });
  Activity last = {TrackId::none, {}};
  activities.for_each([&](const Activity& next) {
    if (next.thread == last.thread && next.time.start > last.time.end) {
      items_.add(
          {run.process_of(next.thread), Item::gap, 0, 0, {}, {last.time.end, next.time.start, next.thread}});
    }
    if (next.thread != last.thread || next.time.end > last.time.end) last = next;
  });
}

void RangeSweep::run(const VisitLaunch& on_launch, const VisitRange& on_close) {
  left_out_ = 0;
  left_out_time_ = 0;
  Walk walk(*this, on_launch, on_close);
  items_.for_each([&walk](const Item& item) { walk.visit(item); });
  walk.finish();
}

void RangeSweep::notice_other_threads() {
  if (left_out_ == 0) return;
  query_.notice(
      text("Ranges do not get the {} ({}) that other threads launched while theirs waited, as under "
           "PyTorch's backward(). Add :process to the report's name to include them.",
           count_of(left_out_, "GPU operation"), readable_time(left_out_time_)));
}

NamedWork::NamedWork(Query& query, trace::TypeFilter filter, bool needs_launches)
    : query_(query), work_(query, std::move(filter)), needs_launches_(needs_launches) {
  notice_graphs(query);
  if (query.has_argument("nvtx-name")) sweep_.emplace(query, &work_);
}

void NamedWork::each(const VisitWork& visit) {
  if (!sweep_) return needs_launches_ ? work_.each_with_launch(visit) : work_.each(visit);
  sweep_->run(
      [&](Work work, const Call& call, std::span<RangeSweep::Open* const> ranges) {
        if (work.is_kernel && !ranges.empty()) {
          work.name = query_.run().names().intern(
              text("{}/{}", query_.text(ranges.back()->range.event.name), query_.text(work.name)));
        }
        visit(work, call);
      },
      {});
}

}  // namespace timeloom::report
