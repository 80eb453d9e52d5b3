#include "report/whereabouts.h"

#include <algorithm>

#include "report/tables/tables.h"
#include "trace/standard_types.h"
#include "trace/waiting_stack.h"

namespace timeloom::report {
namespace {

using trace::Batch;
using trace::Event;
using trace::Nanos;
using trace::TrackId;
using trace::Type;
using Open = Whereabouts::Open;
namespace role = trace::role;

constexpr Nanos slack = 1'000'000;
// A thread that goes on waiting has a stack at least once in this time.
constexpr Nanos lookback = 70'000'000'000;

bool has_exited(const trace::Track& process) {
  return process.attributes.integer("exit_code") || process.attributes.integer("exec");
}

class Finder {
 public:
  explicit Finder(trace::Run& run) : run_(run) {}

  Whereabouts find() {
    for (size_t file = 0; file < run_.files().size(); ++file) {
      std::vector<bool> only(run_.files().size());
      only[file] = true;
      run_.choose_files(std::move(only));
      read_file(file);
    }
    run_.choose_files({});
    return std::move(found_);
  }

 private:
  struct Stack {
    trace::StackId id;
    Nanos time;
    const char* seen_as;
  };

  void read_file(size_t file) {
    end_ = run_.files()[file]->time().end;
    Nanos capture_end = -trace::time_limit;
    run_.scan(trace::with_role(role::capture, "timeloom"), {}, [&](Batch& batch) {
      for (const Event& event : batch.events()) capture_end = std::max(capture_end, event.end);
    });
    if (capture_end != -trace::time_limit) end_ = capture_end;

    threads_.clear();
    Nanos earliest = end_;
    bool has_process = false;
    for (; next_track_ < run_.tracks().size() && run_.file_of(TrackId{next_track_}) == file; ++next_track_) {
      const TrackId id{next_track_};
      const trace::Track& track = run_.track(id);
      if (track.kind == trace::track_kind::process && !track.attributes.integer("exec")) {
        const bool matters = !std::exchange(has_process, true) || track.attributes.integer("mpi");
        if (matters && has_exited(track) && run_.lifetime(id).end <= end_) found_.exited.push_back(id);
      }
      if (!is_left(id)) continue;
      threads_[id].track = id;
      earliest = std::min(earliest, last_moment(id));
    }
    read_open({earliest - slack, trace::time_limit});
    read_stacks({earliest - lookback, trace::time_limit});
    read_work(run_.files()[file]->time().start);
    for (auto& [id, thread] : threads_) {
      if (!thread.open.empty() && thread.open.back().name.starts_with("MPI_Wait")) read_requests(thread);
      found_.threads.push_back(std::move(thread));
    }
  }

  Nanos last_moment(TrackId id) const { return std::min(end_, run_.lifetime(run_.process_of(id)).end); }

  bool is_over(TrackId id) const {
    return has_exited(run_.track(run_.process_of(id))) && run_.lifetime(run_.process_of(id)).end <= end_;
  }

  bool is_left(TrackId id) const {
    const trace::Track& track = run_.track(id);
    return track.kind == trace::track_kind::thread && !track.name.starts_with("timeloom-") && !is_over(id) &&
           run_.lifetime(id).overlaps({last_moment(id) - slack, last_moment(id)});
  }

  void read_open(trace::Interval window) {
    const auto is_wanted = [](const Type& type) { return type.has(role::range) || type.has(role::call); };
    run_.scan(is_wanted, window, [&](Batch& batch) {
      if (batch.flags().empty()) return;
      const Type& type = batch.type();
      for (size_t row = 0; row < batch.size(); ++row) {
        const Event& event = batch.events()[row];
        const auto thread =
            (event.flags & trace::unfinished) != 0 ? threads_.find(event.track) : threads_.end();
        if (thread == threads_.end() || event.end < last_moment(event.track) - slack) continue;
        const std::string_view domain = type.attributes.get("domain");
        thread->second.open.push_back(
            {type.has(role::call) || type.has(role::function) ? Open::call : Open::range,
             (domain.empty() ? "" : std::string(domain) + ":").append(run_.names()[event.name]),
             type.has(role::call) ? arguments_of(batch, row) : "", last_moment(event.track) - event.start});
      }
    });
    for (auto& [id, thread] : threads_) std::ranges::stable_sort(thread.open, std::greater(), &Open::age);
  }

  // The last few that it began since its wait before this one.
  void read_requests(Whereabouts::Thread& thread) {
    constexpr Nanos reach = 10'000'000'000;
    constexpr size_t most = 8;
    const Nanos end = last_moment(thread.track), waits_since = end - thread.open.back().age;
    Nanos waited_at = -trace::time_limit;
    std::map<Nanos, Open> begun;
    run_.scan(trace::with_role(role::call, "mpi"), {waits_since - reach, waits_since}, [&](Batch& batch) {
      for (size_t row = 0; row < batch.size(); ++row) {
        const Event& event = batch.events()[row];
        if (event.track != thread.track || event.start >= waits_since) continue;
        const std::string_view name = run_.names()[event.name];
        if (name.starts_with("MPI_Wait")) waited_at = std::max(waited_at, event.start);
        if (!name.starts_with("MPI_I") || name.starts_with("MPI_Init") || name.ends_with("probe")) continue;
        begun[event.start] = {Open::request, std::string(name), arguments_of(batch, row), end - event.start};
        if (begun.size() > most) begun.erase(begun.begin());
      }
    });
    for (auto& [start, request] : begun) {
      if (start > waited_at) thread.open.insert(thread.open.end() - 1, std::move(request));
    }
  }

  // Its results are not known yet.
  std::string arguments_of(Batch& batch, size_t row) {
    std::vector<uint64_t> values;
    for (const trace::Column& column : batch.type().columns) {
      constexpr std::array arguments = {"address",      "fd",   "thread", "peer",  "tag",
                                        "communicator", "root", "ranks",  "stream"};
      if (std::ranges::count(arguments, column.name) == 0) break;
      values.push_back(batch.field(column.name)[row]);
    }
    const std::string fields = fields_json(run_, batch.type(), values);
    return fields == "{}" ? "" : fields;
  }

  void read_stacks(trace::Interval window) {
    std::map<TrackId, Stack> latest;
    const Type waiting = trace::waiting_stack_type();
    const auto is_wanted = [&](const Type& type) {
      return type.shape == trace::Shape::sample || type.has(role::call_stack) || type == waiting;
    };
    run_.scan(is_wanted, window, [&](Batch& batch) {
      const trace::Field stacks = batch.stacks("stack");
      const char* seen_as = batch.type() == waiting                      ? "waiting"
                            : batch.type().shape == trace::Shape::sample ? "running"
                                                                         : "in an earlier call";
      for (size_t row = 0; row < batch.size(); ++row) {
        const Event& event = batch.events()[row];
        const Stack stack = {stacks.stack(row), event.end, seen_as};
        Stack& known = latest.try_emplace(event.track, stack).first->second;
        if (stack.time > known.time && stack.id != trace::StackId::none) known = stack;
      }
    });
    for (const auto& [id, stack] : latest) {
      if (const auto thread = threads_.find(id); thread != threads_.end()) set_stack(thread->second, stack);
    }
  }

  void set_stack(Whereabouts::Thread& thread, const Stack& stack) {
    const trace::Names& names = run_.names();
    const bool is_in_call = !thread.open.empty() && thread.open.back().kind == Open::call;
    thread.seen_as = stack.seen_as;
    thread.stack_age = std::max<Nanos>(last_moment(thread.track) - stack.time, 0);
    if (is_in_call && thread.stack_age > thread.open.back().age + slack) thread.seen_as = "before this call";
    for (trace::StackId id = stack.id; id != trace::StackId::none; id = names[id].caller) {
      // MPI's functions have a second name, with a P before it.
      if (is_in_call && names[names[id].function].ends_with(thread.open.back().name) &&
          names[names[id].function].size() <= thread.open.back().name.size() + 2) {
        thread.frames.clear();
      }
      if ((names[id].flags & trace::Frame::in_kernel) == 0) thread.frames.push_back(id);
    }
  }

  // The job may have hung long ago, so the search widens until it finds some.
  void read_work(Nanos start) {
    std::map<TrackId, Event> last;
    for (Nanos reach = lookback / 64; last.empty(); reach *= 8) {
      run_.scan(trace::is_device_work, {end_ - reach, trace::time_limit}, [&](Batch& batch) {
        for (const Event& event : batch.events()) {
          Event& known = last.try_emplace(event.track, event).first->second;
          if (event.end > known.end) known = event;
        }
      });
      if (end_ - reach <= start || reach > trace::time_limit / 8) break;
    }
    for (const auto& [queue, event] : last) {
      if (is_over(queue)) continue;
      found_.work.push_back({queue, std::string(run_.names()[event.name]), event.duration(),
                             std::max<Nanos>(last_moment(queue) - event.end, 0)});
    }
  }

  trace::Run& run_;
  Whereabouts found_;
  uint32_t next_track_ = 1;
  // Of the file that is being read.
  Nanos end_ = 0;
  std::map<TrackId, Whereabouts::Thread> threads_;
};

}  // namespace

Whereabouts find_whereabouts(trace::Run& run) { return Finder(run).find(); }

}  // namespace timeloom::report
