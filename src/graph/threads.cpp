// Links the waits of threads to what ended them: unlocks, signals, barriers, joins and hand-overs. A wait
// with no link of its own goes to what another thread did just before its end.
#include "base/file.h"
#include "base/large_vector.h"
#include "graph/draft.h"

namespace timeloom::graph {
namespace {

constexpr Nanos shortest_guessed_wait = 200'000;
// How long before its end a wait's cause is looked for.
constexpr Nanos wake_latency = 500'000;
constexpr Nanos exit_latency = 10'000'000;

// One end of a link, by the address or the handle that it is about.
struct End {
  uint64_t key;
  Nanos time;
  uint32_t op;
  uint32_t lane;

  bool operator<(const End& other) const { return std::tie(key, time) < std::tie(other.key, other.time); }
};

void sort(std::vector<End>& ends) { sort_nearly_sorted(std::span(ends), std::less()); }

// The latest cause with this key by `time`, on another lane.
const End* latest(const std::vector<End>& causes, uint64_t key, Nanos time, uint32_t other_than) {
  constexpr int64_t most_tries = 16;
  const auto after = std::ranges::upper_bound(causes, End{key, time}, std::less());
  for (int64_t back = 1; back <= std::min(most_tries, after - causes.begin()) && after[-back].key == key;
       ++back) {
    if (after[-back].lane != other_than) return &after[-back];
  }
  return nullptr;
}

// A runtime's helper, or one of ours: it sits in its driver, or wakes all the time and does next to nothing.
// That it did something just before a wait ended is no sign that it was waited for.
bool is_idler(const Graph& graph, const Lane& lane) {
  constexpr Nanos brief_turn = 100'000;
  constexpr uint32_t many_turns = 20;
  if (lane.is_queue() || lane.ops.size() == 0 || lane.ranges.size() > 0) return false;
  if (graph.run->track(lane.track).name.starts_with("timeloom-")) return true;
  const std::span<const Op> ops = part(graph.ops, lane.ops);
  Nanos in_driver = 0, awake_since = ops.front().start;
  uint32_t turns = 0, long_turns = 0;
  for (const Op& op : ops) {
    if (op.partner != none) return false;
    const bool is_in_driver = op.kind == Kind::wait || graph.text(op.name) == "ioctl";
    if (!is_in_driver && op.kind != Kind::thread_wait) continue;
    in_driver += is_in_driver ? op.duration() : 0;
    ++turns;
    long_turns += op.start - std::exchange(awake_since, op.end) > brief_turn ? 1 : 0;
  }
  return in_driver > (ops.back().end - ops.front().start) / 10 * 8 ||
         (turns >= many_turns && long_turns < turns / 5);
}

// With OpenMP not traced, its workers seem busy while they spin, and nothing shows who gives them work.
bool is_sampled_as_team_worker(const Graph& graph, const Lane& lane) {
  if (lane.samples.size() == 0) return false;
  const trace::Names& names = graph.run->names();
  std::string_view outermost;
  for (trace::StackId id = graph.samples[lane.samples.first + lane.samples.size() / 2].stack;
       id != trace::StackId::none; id = names[id].caller) {
    const std::string_view module = base_name(names[names[id].module]);
    if (!module.empty() && !module.starts_with("libc.") && !module.starts_with("libpthread")) {
      outermost = module;
    }
  }
  return outermost.starts_with("libomp") || outermost.starts_with("libgomp") ||
         outermost.starts_with("libiomp");
}

class Threads {
 public:
  Threads(Draft& draft, const Process& process, std::vector<bool>& is_linked)
      : draft_(draft), graph_(draft.graph), process_(process), is_linked_(is_linked) {
    const trace::Attributes& facts = graph_.run->track(process.track).attributes;
    gil_ = static_cast<uint64_t>(facts.integer("gil").value_or(0));
    gil_size_ = static_cast<uint64_t>(facts.integer("gil_size").value_or(0));
  }

  void link() {
    for (uint32_t lane = process_.threads.first; lane < process_.threads.last; ++lane) collect(lane);
    each_note(draft_.mutexes, [this](const Note& note) {
      const uint32_t op = draft_.op_at(note.lane, note.time);
      if (graph_.ops[op].start != note.time) return;
      releases_.push_back({note.value, note.time, op, note.lane});
      if (graph_.ops[op].kind != Kind::sleep) {
        waits_.push_back({note.value, graph_.ops[op].end, op, note.lane});
      }
    });
    each_note(draft_.thread_handles,
              [this](const Note& note) { starts_.push_back({note.value, note.time, none, note.lane}); });
    for (std::vector<End>* ends : {&releases_, &waits_, &barriers_, &creations_, &starts_}) sort(*ends);
    link_wakes();
    link_barriers();
    link_starts_and_joins();
  }

 private:
  template <class Visit>
  void each_note(const std::vector<Note>& notes, const Visit& visit) const {
    for (auto note = std::ranges::lower_bound(notes, process_.threads.first, {}, &Note::lane);
         note != notes.end() && note->lane < process_.threads.last; ++note) {
      if (graph_.lanes[note->lane].ops.size() > 0) visit(*note);
    }
  }

  void collect(uint32_t lane) {
    for (uint32_t at = graph_.lanes[lane].ops.first; at < graph_.lanes[lane].ops.last; ++at) {
      const Op& op = graph_.ops[at];
      if (op.kind < Kind::release || op.value == 0 || (op.flags & Op::cut_at_end) != 0) continue;
      const End start = {op.value, op.start, at, lane}, end = {op.value, op.end, at, lane};
      if (op.kind == Kind::release) releases_.push_back(start);
      if (op.kind == Kind::lock || op.kind == Kind::condition) waits_.push_back(end);
      if (op.kind == Kind::barrier) barriers_.push_back(start);
      if (op.kind == Kind::creation) creations_.push_back(start);
      if (op.kind == Kind::join) joins_.push_back(end);
    }
  }

  void link_wait(Point from, uint32_t wait, Cause cause) {
    draft_.link(from, end_of(wait), cause);
    is_linked_[wait] = true;
  }

  void link_wakes() {
    // By waker and waiter, the last wait at the present address.
    std::map<std::pair<uint32_t, uint32_t>, uint32_t> served;
    uint64_t address = 0;
    for (const End& wait : waits_) {
      if (std::exchange(address, wait.key) != wait.key) served.clear();
      const Op& op = graph_.ops[wait.op];
      const End* cause = latest(releases_, wait.key, wait.time, wait.lane);
      if (cause == nullptr) continue;
      const Op& release = graph_.ops[cause->op];
      if ((release.kind == Kind::release ? release.end : release.start + clock_tolerance) < op.start) {
        continue;
      }
      const bool is_signal = op.kind == Kind::condition && op.value == wait.key;
      const bool is_gil = wait.key - gil_ < gil_size_;
      link_wait(start_of(cause->op), wait.op, is_signal && !is_gil ? Cause::condition : Cause::lock);
      if (!is_signal || is_gil) continue;
      // Only waits that blocked are recorded. Were the waker faster, it would be the one to wait.
      const auto [before, is_first] = served.try_emplace({cause->lane, wait.lane}, wait.op);
      if (!is_first && graph_.ops[before->second].start < release.start) {
        draft_.link(start_of(before->second), start_of(cause->op), Cause::backlog, true);
      }
      before->second = wait.op;
    }
  }

  // All arrive before the first leaves, and the others leave after it. That takes two edges a member.
  void link_barriers() {
    for (size_t first = 0, last = 0; first < barriers_.size(); first = last) {
      uint32_t leader = barriers_[first].op;
      for (last = first + 1; last < barriers_.size() && barriers_[last].key == barriers_[first].key &&
                             barriers_[last].time < graph_.ops[leader].end;
           ++last) {
        if (graph_.ops[barriers_[last].op].end < graph_.ops[leader].end) leader = barriers_[last].op;
      }
      for (const End& member : std::span(barriers_).subspan(first, last - first)) {
        if (member.op == leader) continue;
        link_wait(start_of(member.op), leader, Cause::barrier);
        link_wait(end_of(leader), member.op, Cause::barrier);
      }
    }
  }

  // An idler that ends just as it is joined was told to. That leaves no trace, and the join would seem to
  // wait for its whole life.
  bool was_dismissed(const Lane& lane, const Op& join) const {
    const Interval life = {graph_.ops[lane.ops.first].start, graph_.ops[lane.ops.last - 1].end};
    return std::abs(life.end - join.start) <= (life.end - life.start) / 50 && is_idler(graph_, lane);
  }

  void link_starts_and_joins() {
    for (const End& start : starts_) {
      const uint32_t first = graph_.lanes[start.lane].ops.first;
      const End* creation = latest(creations_, start.key, start.time, start.lane);
      if (creation != nullptr && creation->time <= graph_.ops[first].start + clock_tolerance) {
        draft_.link(start_of(creation->op), start_of(first), Cause::thread_start);
      }
    }
    for (const End& join : joins_) {
      const End* thread = latest(starts_, join.key, join.time, join.lane);
      if (thread == nullptr) continue;
      if (draft_.is_team_worker[thread->lane] ||
          is_sampled_as_team_worker(graph_, graph_.lanes[thread->lane]) ||
          was_dismissed(graph_.lanes[thread->lane], graph_.ops[join.op])) {
        is_linked_[join.op] = true;
        continue;
      }
      const uint32_t last = draft_.op_at(thread->lane, join.time);
      link_wait(graph_.ops[last].end <= join.time ? end_of(last) : start_of(last), join.op, Cause::join);
    }
  }

  Draft& draft_;
  const Graph& graph_;
  const Process& process_;
  std::vector<bool>& is_linked_;
  uint64_t gil_ = 0;
  uint64_t gil_size_ = 0;
  std::vector<End> releases_, waits_, barriers_, creations_, starts_, joins_;
};

enum Waker : uint8_t { signal, message, exit };

// A futex that the program calls by itself leaves no record of its wake. The last thing that another thread
// of the process did stands for that.
std::optional<Point> last_act(const Draft& draft, const End& wait, const std::vector<bool>& idlers) {
  constexpr uint32_t most_threads = 256;
  const Graph& graph = draft.graph;
  const auto process = std::ranges::partition_point(
      draft.processes, [&](const Process& each) { return each.threads.last <= wait.lane; });
  if (process->threads.size() > most_threads) return std::nullopt;
  std::optional<Point> last;
  for (uint32_t lane = process->threads.first; lane < process->threads.last; ++lane) {
    if (lane == wait.lane || idlers[lane] || graph.lanes[lane].ops.size() == 0) continue;
    const Point point = draft.point_at(lane, wait.time);
    const Nanos since = last ? graph.at(*last) : std::max(graph.ops[wait.op].start, wait.time - wake_latency);
    if (graph.at(point) > since && graph.at(point) <= wait.time) last = point;
  }
  return last;
}

// Where the cores are full, a reader may get one only long after another process wrote to it.
bool may_have_woken(const Graph& graph, const End* cause, const End& wait) {
  if (cause == nullptr) return false;
  const Op& op = graph.ops[wait.op];
  const bool is_of_another = graph.lanes[cause->lane].process != graph.lanes[wait.lane].process;
  const Nanos latency =
      is_of_another ? std::clamp(op.duration() / 2, wake_latency, exit_latency) : wake_latency;
  return cause->time >= std::max(op.start, op.end - latency);
}

void infer_wakers(Draft& draft, const std::vector<bool>& is_linked) {
  const Graph& graph = draft.graph;
  const auto is_write = [&graph](const Op& op) {
    const std::string_view name = graph.text(op.name);
    return name.find("write") != name.npos || name.starts_with("send") || name == "connect";
  };
  // A signal wakes only within its process, so that is part of its key.
  const auto key = [](Waker waker, const Lane& lane) {
    return uint64_t{waker} << 32 | (waker == signal ? number(lane.process) : 0);
  };
  std::vector<End> wakers, waits;
  std::vector<bool> idlers(graph.lanes.size());
  for (uint32_t at = 0; at < graph.lanes.size(); ++at) {
    const Lane& lane = graph.lanes[at];
    if (lane.is_queue() || lane.ops.size() == 0) continue;
    idlers[at] = is_idler(graph, lane);
    for (uint32_t place = lane.ops.first; place < lane.ops.last; ++place) {
      const Op& op = graph.ops[place];
      if (op.kind < Kind::io || op.kind > Kind::join) continue;
      const bool writes = op.kind == Kind::io && is_write(op);
      if (writes) wakers.push_back({key(message, lane), op.start, place, at});
      if (op.kind == Kind::release || (op.kind == Kind::thread_wait && !idlers[at])) {
        wakers.push_back({key(signal, lane), op.start, place, at});
      }
      const bool may_be_woken = op.kind > Kind::sleep || (op.kind == Kind::io && !writes);
      if (may_be_woken && !is_linked[place] && (op.flags & Op::cut_at_end) == 0 &&
          op.duration() >= shortest_guessed_wait) {
        waits.push_back({0, op.end, place, at});
      }
    }
    for (const Waker waker : {signal, exit}) {
      if (waker == signal && idlers[at]) continue;
      wakers.push_back({key(waker, lane), graph.ops[lane.ops.last - 1].end, lane.ops.last - 1, at});
    }
  }
  if (waits.empty()) return;
  sort(wakers);
  for (const End& wait : waits) {
    const Op& op = graph.ops[wait.op];
    const Lane& lane = graph.lanes[wait.lane];
    const End* cause =
        latest(wakers, key(op.kind >= Kind::thread_wait ? signal : message, lane), op.end, wait.lane);
    if (!may_have_woken(graph, cause, wait)) {
      cause = op.kind <= Kind::wait ? latest(wakers, key(exit, lane), op.end, wait.lane) : nullptr;
      const bool is_of_another = cause != nullptr && graph.lanes[cause->lane].process != lane.process;
      if (!is_of_another || cause->time < std::max(op.start, op.end - exit_latency)) {
        const std::optional<Point> act =
            op.kind == Kind::thread_wait ? last_act(draft, wait, idlers) : std::nullopt;
        if (act) draft.link(*act, end_of(wait.op), Cause::wake, true);
        continue;
      }
    }
    draft.link(start_of(cause->op), end_of(wait.op), Cause::wake, true);
  }
}

// A thread with no known start that first shows during a wait, and ends it, was asked to by the waiter.
void infer_late_helpers(Draft& draft) {
  const Graph& graph = draft.graph;
  std::vector<bool> has_start(graph.lanes.size());
  std::vector<Edge> wakes;
  for (const Edge& edge : graph.edges) {
    if (edge.cause < Cause::lock) continue;
    if (!is_end(edge.to) && edge.cause != Cause::backlog) has_start[graph.lane_of(op_of(edge.to))] = true;
    if (edge.cause == Cause::wake || edge.cause == Cause::condition) wakes.push_back(edge);
  }
  for (const Edge& wake : wakes) {
    const uint32_t helper = graph.lane_of(op_of(wake.from)), first = graph.lanes[helper].ops.first;
    if (has_start[helper] || graph.ops[first].start <= graph.ops[op_of(wake.to)].start) continue;
    has_start[helper] = true;
    draft.link(start_of(op_of(wake.to)), start_of(first), Cause::wake, true);
  }
}

}  // namespace

void link_threads(Draft& draft) {
  Graph& graph = draft.graph;
  std::vector<bool> is_linked(graph.ops.size());
  for (const Edge& edge : graph.edges) {
    if (edge.cause == Cause::process) is_linked[op_of(edge.to)] = true;
  }
  for (std::vector<Note>* notes : {&draft.mutexes, &draft.thread_handles}) {
    std::ranges::stable_sort(*notes, {}, &Note::lane);
  }
  for (const Process& process : draft.processes) Threads(draft, process, is_linked).link();
  for (const Handover& handover : draft.handovers) {
    const Point to = handover.is_start ? start_of(graph.lanes[handover.wait.lane].ops.first)
                                       : end_of(draft.op_at(handover.wait.lane, handover.wait.time));
    draft.link(start_of(draft.op_at(handover.from.lane, handover.from.time)), to, handover.cause, true);
  }
  if (!graph.flaws.has_os_waits) return;
  infer_wakers(draft, is_linked);
  infer_late_helpers(draft);
}

}  // namespace timeloom::graph
