// speedscope's JSON: a profile for each thread, of its samples or its spans, in order of time.
#include "base/decimal.h"
#include "base/format.h"
#include "base/json.h"
#include "base/keyed_sorter.h"
#include "export/stacks.h"
#include "export/track_names.h"

namespace timeloom::exports {
namespace {

class Document : public TimelineVisitor {
 public:
  explicit Document(Job& job) : job_(job), run_(job.run), is_sampled_(uses_samples(job)) {}

  void write() {
    std::string& out = job_.output.buffer() +=
        R"({"$schema":"https://www.speedscope.app/file-format-schema.json","exporter":"timeloom )" TIMELOOM_VERSION
        R"(","name":)";
    append_json_string(out, base_name(run_.files()[0]->path()));
    out += R"(,"profiles":[)";
    const trace::TypeFilter filter = is_sampled_ ? report::is_sample : is_in_stacks_of_spans;
    if (run_.count(filter) > 0 && run_.count(report::summaries_of(filter)) == 0) {
      walk_timeline(run_, filter, Flows::without, *this);
    } else {
      write_totals();
    }
    job_.output.write("],\n\"shared\":{\"frames\":[");
    for (const trace::Frame& frame : frames_) {
      std::string& more = job_.output.buffer() += &frame == frames_.data() ? "\n{\"name\":" : ",\n{\"name\":";
      append_json_string(more, report::function_of(run_.names(), frame));
      const std::string_view file =
          run_.names()[frame.file != trace::StringId::empty ? frame.file : frame.module];
      if (!file.empty()) append_json_string(more += ",\"file\":", file);
      more += '}';
    }
    job_.output.write("]}}\n");
  }

  void open_lane(const Lane& lane) override {
    std::string name = lane_name(run_, lane);
    if (const std::optional<int64_t> tid = run_.tid(lane.track)) {
      name += text(" [{}/{}]", run_.pid(lane.track), *tid);
    }
    std::string& out = job_.output.buffer() +=
        std::exchange(has_profiles_, true) ? ",\n{\"name\":" : "\n{\"name\":";
    append_json_string(out, name);
    out += is_sampled_ ? R"(,"type":"sampled","samples":[)" : R"(,"type":"evented","events":[)";
    time_ = trace::Interval::nothing();
    separator_ = "";
    total_ = 0;
  }

  void close_lane() override {
    if (is_sampled_) {
      job_.output.write("],\"weights\":[");
      weights_.drain([this](const KeyedSorter::Key&, std::string_view digits) { job_.output.write(digits); });
      time_ = {0, static_cast<int64_t>(std::min<uint64_t>(total_, INT64_MAX))};
    }
    job_.output.write(text(R"(],"unit":"{}","startValue":{},"endValue":{}}})",
                           is_time_ ? "nanoseconds" : "none", time_.start, time_.end));
  }

  void begin(const Item& item) override {
    size_t& frame = by_name_[uint64_t{number(item.type_id)} << 32 | number(item.event.name)];
    if (frame == 0) frame = index_of({.function = span_label(run_, item.type, item.event.name)}) + 1;
    open_.push_back(frame - 1);
    write_edge(R"({"type":"O","frame":)", item.event.start);
  }
  void end(const trace::Event& event) override {
    write_edge(R"({"type":"C","frame":)", event.end);
    open_.pop_back();
  }

  void point(const Item& item) override {
    const std::optional<size_t> stack = item.type.column("stack"), weight = item.type.column("weight");
    if (!stack || !weight || item.type.columns[*stack].kind != trace::ColumnKind::stack) return;
    is_time_ = item.type.columns[*weight].unit == "ns";
    write_sample(trace::StackId{static_cast<uint32_t>(item.values[*stack])}, item.values[*weight]);
  }

 private:
  size_t index_of(const trace::Frame& frame) {
    const trace::Frame identity = {
        .function = frame.function, .module = frame.module, .file = frame.file, .address = frame.address};
    const size_t index = indexes_.try_emplace(identity, frames_.size()).first->second;
    if (index == frames_.size()) frames_.push_back(identity);
    return index;
  }

  void write_edge(std::string_view start, trace::Nanos time) {
    std::string& out = job_.output.buffer().append(std::exchange(separator_, ",")).append(start);
    append_integer(out, static_cast<int64_t>(open_.back()));
    append_integer(out += ",\"at\":", time);
    out += '}';
    time_.include({time, time});
  }

  void write_sample(trace::StackId stack, uint64_t weight) {
    if (stack == trace::StackId::none || weight == 0) return;
    std::string& indexes = stacks_[stack];
    if (indexes.empty()) {
      std::vector<size_t> found;
      for (trace::StackId id = stack; id != trace::StackId::none; id = run_.names()[id].caller) {
        found.push_back(index_of(run_.names()[id]));
      }
      for (size_t i = found.size(); i-- > 0;) indexes += text("{}{}", indexes.empty() ? '[' : ',', found[i]);
    }
    weights_.add({}, text("{}{}", separator_, weight));
    job_.output.buffer().append(std::exchange(separator_, ",")).append(indexes) += ']';
    total_ += weight;
  }

  // For a trace with no times.
  void write_totals() {
    const Profile profile = read_profile(job_);
    is_sampled_ = true;
    is_time_ = profile.unit == "ns";
    std::optional<trace::TrackId> track;
    for (const auto& [key, amount] : profile.amounts) {
      if (track && *track != key.first) close_lane();
      if (std::exchange(track, key.first) != key.first) open_lane({key.first});
      write_sample(key.second, amount.weight);
    }
    if (track) close_lane();
  }

  Job& job_;
  trace::Run& run_;
  bool is_sampled_;
  bool is_time_ = true;
  bool has_profiles_ = false;
  std::map<trace::Frame, size_t> indexes_;
  std::vector<trace::Frame> frames_;
  // One more than the index of a span's frame, by its type and name.
  std::unordered_map<uint64_t, size_t> by_name_;
  std::unordered_map<trace::StackId, std::string> stacks_;

  // Of the profile that is being written.
  const char* separator_ = "";
  trace::Interval time_;
  uint64_t total_ = 0;
  std::vector<size_t> open_;
  // They follow all its samples.
  KeyedSorter weights_;
};

}  // namespace

void write_speedscope(Job& job) { Document(job).write(); }

}  // namespace timeloom::exports
