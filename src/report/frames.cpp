#include "report/frames.h"

#include <algorithm>
#include <deque>
#include <set>

#include "report/interval_union.h"
#include "trace/standard_types.h"

namespace timeloom::report {
namespace {

using trace::Interval;
using trace::Nanos;
using trace::StringId;
using trace::TrackId;
namespace role = trace::role;

// A frame is compared with so many on each side.
constexpr size_t neighbours = 9;
// Less is not seen, however short the other frames are.
constexpr Nanos least_stutter = 4'000'000;

struct Item {
  enum Kind : uint8_t { frame, on_gpu, wait, on_thread };

  TrackId process;
  Interval time;
  Kind kind;
  trace::TypeId type;
  TrackId thread;
  StringId name;
  uint64_t surface;
  uint64_t number;
  auto key() const { return std::tuple(process, time.start, kind != frame, -time.end); }
};

// A name, and whether it is on the GPU. The empty name is the thread's time in no call or range.
using Shares = std::map<std::pair<StringId, bool>, Nanos>;

// Measures one frame from the spans that overlap it, which come by their start.
class Measured {
 public:
  explicit Measured(const Item& item)
      : frame{item.time, item.process, item.thread, item.type, item.surface, item.number} {
    shares[{StringId::empty, false}] = frame.duration();
  }

  void add(const Item& item) {
    const Interval time = {std::max(item.time.start, frame.time.start),
                           std::min(item.time.end, frame.time.end)};
    if (time.end <= time.start || (item.kind != Item::on_gpu && item.thread != frame.thread)) return;
    shares[{item.name, item.kind == Item::on_gpu}] += time.end - time.start;
    if (item.kind == Item::on_gpu) {
      busy_.add(time);
      frame.busy = busy_.length;
      return;
    }
    if (item.kind == Item::wait) {
      waiting_.add(time);
      frame.waiting = waiting_.length;
    }
    // Each keeps only the time that nothing inside it has.
    while (!around_.empty() && around_.back().second <= time.start) around_.pop_back();
    const auto [parent, parent_end] =
        around_.empty() ? std::pair(StringId::empty, frame.time.end) : around_.back();
    shares[{parent, false}] -= std::min(time.end, parent_end) - time.start;
    around_.emplace_back(item.name, time.end);
  }

  Frame frame;
  Shares shares;

 private:
  Union busy_;
  Union waiting_;
  std::vector<std::pair<StringId, Nanos>> around_;
};

template <class Value>
Nanos median_of(const std::deque<Measured>& frames, const Value& value) {
  std::vector<Nanos> values(frames.size());
  std::ranges::transform(frames, values.begin(), value);
  const auto middle = values.begin() + static_cast<ptrdiff_t>((values.size() - 1) / 2);
  std::ranges::nth_element(values, middle);
  return *middle;
}

// The frames of one surface, each held back until those after it are known.
class Surface {
 public:
  void add(Measured measured, Sorter<Frame>& out) {
    recent_.push_back(std::move(measured));
    if (recent_.size() - judged_ > neighbours) judge(out);
  }
  void finish(Sorter<Frame>& out) {
    while (judged_ < recent_.size()) judge(out);
  }

 private:
  void judge(Sorter<Frame>& out) {
    Frame frame = recent_[judged_].frame;
    const Nanos usual = median_of(recent_, [](const Measured& each) { return each.frame.duration(); });
    frame.is_stutter = frame.duration() > 2 * usual && frame.duration() - usual >= least_stutter;
    if (frame.is_stutter) find_cause(frame, recent_[judged_].shares);
    out.add(frame);
    judged_ < neighbours ? void(++judged_) : recent_.pop_front();
  }

  void find_cause(Frame& frame, const Shares& shares) const {
    // A wait grows as much as the work that it waits for, so the GPU's counts for more.
    Nanos best = 0;
    for (const auto& [key, time] : shares) {
      const Nanos growth = time - median_of(recent_, [&wanted = key](const Measured& each) {
                             const auto found = each.shares.find(wanted);
                             return found != each.shares.end() ? found->second : 0;
                           });
      if (const Nanos weight = key.second ? growth : growth / 2; weight > best) {
        best = weight;
        std::tie(frame.cause, frame.is_cause_on_gpu) = key;
        frame.growth = growth;
      }
    }
  }

  std::deque<Measured> recent_;
  size_t judged_ = 0;
};

class Sweep {
 public:
  explicit Sweep(Sorter<Frame>& out) : out_(out) {}

  void visit(const Item& item) {
    if (std::exchange(process_, item.process) != item.process) finish();
    close_before(item.time.start);
    const auto is_over = [&item](const Item& other) { return other.time.end <= item.time.start; };
    if (item.kind == Item::frame || lasting_.size() >= tidy_at_) {
      std::erase_if(lasting_, is_over);
      tidy_at_ = 2 * lasting_.size() + 256;
    }
    if (item.kind == Item::frame) {
      Measured& frame = open_.emplace_back(item);
      for (const Item& earlier : lasting_) frame.add(earlier);
    } else {
      for (Measured& frame : open_) frame.add(item);
      lasting_.push_back(item);
    }
  }

  void finish() {
    close_before(trace::time_limit);
    for (auto& [number, surface] : std::exchange(surfaces_, {})) surface.finish(out_);
    lasting_.clear();
  }

 private:
  void close_before(Nanos time) {
    for (auto frame = open_.begin(); frame != open_.end();) {
      if (frame->frame.time.end > time) {
        ++frame;
        continue;
      }
      Surface& surface = surfaces_[frame->frame.surface];
      surface.add(std::move(*frame), out_);
      frame = open_.erase(frame);
    }
  }

  Sorter<Frame>& out_;
  TrackId process_ = TrackId::none;
  std::vector<Measured> open_;
  // Spans that may reach into a frame that is still to come.
  std::vector<Item> lasting_;
  size_t tidy_at_ = 0;
  std::map<uint64_t, Surface> surfaces_;
};

}  // namespace

Frame::Bound Frame::bound() const {
  if (busy >= duration() - duration() / 4) return gpu;
  if (waiting < duration() / 2) return cpu;
  return busy >= waiting / 2 ? gpu : display;
}

void read_frames(Query& query, Sorter<Frame>& frames) {
  trace::Run& run = query.run();
  Sorter<Item> items;
  std::set<TrackId> presenters;
  Interval extent = Interval::nothing();
  query.scan_finished(query.reads(), [&](trace::Batch& batch, Query::Rows rows) {
    const trace::Field threads = batch.field("thread"), surfaces = batch.field("surface"),
                       numbers = batch.field("number");
    for (const uint32_t row : rows) {
      const trace::Event& event = batch.events()[row];
      const TrackId process = run.process_of(event.track);
      items.add({process,
                 {event.start, event.end},
                 Item::frame,
                 batch.type_id(),
                 threads.track(row),
                 event.name,
                 surfaces[row],
                 numbers[row]});
      presenters.insert({process, threads.track(row)});
      extent.include({event.start, event.end});
    }
  });
  const auto is_wanted = [](const trace::Type& type) {
    return trace::is_device_work(type) || type.has(role::call) || type.has(role::range);
  };
  if (items.size() == 0) return;
  run.scan(is_wanted, extent, [&](trace::Batch& batch) {
    const trace::Type& type = batch.type();
    const Item::Kind kind = trace::is_device_work(type)                           ? Item::on_gpu
                            : type.has(role::wait) && trace::is_launch_call(type) ? Item::wait
                                                                                  : Item::on_thread;
    for (const trace::Event& event : batch.events()) {
      const TrackId process = run.process_of(event.track);
      if (presenters.contains(kind == Item::on_gpu ? process : event.track)) {
        items.add({process, {event.start, event.end}, kind, batch.type_id(), event.track, event.name});
      }
    }
  });
  if (run.count(trace::is_device_work) == 0) {
    query.notice(
        "There are no GPU times, so a frame that waited for the GPU is given as bound by the display.");
  }
  Sweep sweep(frames);
  items.for_each([&sweep](const Item& item) { sweep.visit(item); });
  sweep.finish();
}

}  // namespace timeloom::report
