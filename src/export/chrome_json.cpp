// Chrome's trace format, laid out as PyTorch's profiler does: a GPU is a process, and a stream one of its
// threads.
#include <cmath>

#include "base/decimal.h"
#include "base/format.h"
#include "export/copy.h"
#include "export/job.h"
#include "export/slice_text.h"
#include "export/track_names.h"
#include "report/stack_totals.h"
#include "trace/standard_types.h"

namespace timeloom::exports {
namespace {

using trace::TrackId;
namespace kind = trace::track_kind;

std::string quoted(std::string_view raw) {
  std::string out;
  append_json_string(out, raw);
  return out;
}

// Perfetto multiplies the double by 1000 and cuts the fraction off. Where that would lose a nanosecond, this
// gives the next double up, which every reader that rounds still takes for the same time.
void append_microseconds(std::string& out, trace::Nanos time) {
  const double nearest = static_cast<double>(time) / 1000;
  if (static_cast<trace::Nanos>(nearest * 1000) == time || std::abs(time) >> 50 != 0) {
    return append_thousandths(out, time);
  }
  out += text("{}", std::nextafter(nearest, 2 * nearest));
}

class Document : public TimelineVisitor {
 public:
  explicit Document(Job& job)
      : job_(job), run_(job.run), pids_(unique_pids(run_, pid_ids_)), text_(run_, pids_) {}

  void write() {
    write_header();
    for (const auto& [process, pid] : pids_) {
      const std::optional<int64_t> rank = run_.track(process).attributes.integer("rank");
      name_process(pid, track_name(run_, process), rank ? text(",\"rank\":{}", *rank) : "", "CPU");
    }
    const auto is_no_sample = [](const trace::Type& type) { return !report::is_sample(type); };
    job_.leave_out("arrows from a launch to work that was over before it",
                   walk_timeline(run_, is_no_sample, Flows::with, *this));
    job_.output.write("\n]");
    write_samples();
    job_.output.write("}\n");
    job_.leave_out_summaries();
  }

  void open_lane(const Lane& lane) override {
    lane_ = lane;
    pid_ = pid_of(lane.track);
    place_.clear();
  }

  void begin(const Item& item) override {
    text_.describe(item);
    // Those that are started and ended by an id are not tied to the nesting of a thread.
    if (item.type.has(trace::role::range) && !is_on_first_lane(item.type)) {
      const std::string id = text(",\"id\":{}", ++last_id_);
      finish(start('b', item.event.start, thread_place(item.event.track)) += id);
      start('e', item.event.end, thread_place(item.event.track)) += id + '}';
      return;
    }
    std::string& out = start('X', item.event.start, place());
    append_microseconds(out += ",\"dur\":", item.event.duration());
    finish(out);
  }

  void end(const trace::Event& /*event*/) override {}

  void point(const Item& item) override {
    if (item.type.shape == trace::Shape::counter) return write_value(item);
    text_.describe(item);
    finish(start('i', item.event.start, place()) += R"(,"s":"t")");
  }

  void flow(const Flow& flow) override {
    const std::string name = quoted(flow.kind == trace::link_kind::launch ? "ac2g" : flow.kind);
    const std::string& where = place();
    std::string& out = next_event();
    out += text(R"({{"ph":{},"cat":{},"name":{},"id":{}{},"ts":)",
                flow.is_effect ? R"("f","bp":"e")" : R"("s")", name, name, flow.id, where);
    append_microseconds(out, flow.time);
    out += '}';
  }

 private:
  std::string& next_event() { return job_.output.buffer() += std::exchange(separator_, ",\n"); }

  std::string& start(char phase, trace::Nanos time, const std::string& where) {
    std::string& out = next_event().append(R"({"ph":")").append(1, phase);
    append_json_string(out += R"(","cat":)", text_.category());
    append_json_string(out += R"(,"name":)", text_.name());
    append_microseconds(out.append(where).append(R"(,"ts":)"), time);
    return out;
  }

  void finish(std::string& out) {
    out += R"(,"args":{)";
    for (const JsonMember& member : text_.arguments()) {
      if (&member != text_.arguments().data()) out += ',';
      append_json_string(out, member.key);
      append_json(out += ':', member.value);
    }
    out += "}}";
  }

  void write_value(const Item& item) {
    const double value = item.values.empty() ? NAN : std::bit_cast<double>(item.values[0]);
    if (!std::isfinite(value)) return;
    std::string name(run_.names()[item.event.name]);
    if (const std::optional<int64_t> tid = run_.tid(item.event.track); tid && item.type.source == "system") {
      name += text(" (thread {})", *tid);
    }
    std::string& out = next_event() += text(R"({{"ph":"C","name":{},"pid":{},"ts":)", quoted(name), pid_);
    append_microseconds(out, item.event.start);
    out += text(R"(,"args":{{"value":{}}}}})", value);
  }

  void write_header() {
    const trace::Attributes facts = merged_attributes(run_);
    std::string& out = job_.output.buffer() += R"({"schemaVersion":1,"deviceProperties":[)";
    for (std::set<int64_t> seen; const trace::Track& track : run_.tracks()) {
      const int64_t index = track.attributes.integer("index").value_or(0);
      if (track.kind != kind::device || !seen.insert(index).second) continue;
      out += text(R"({}{{"id":{},"name":{})", seen.size() > 1 ? "," : "", index, quoted(track.name));
      for (const auto& [ours, theirs] :
           {std::pair("memory_bytes", "totalGlobalMem"), {"multiprocessors", "numSms"}}) {
        if (const std::optional<int64_t> value = track.attributes.integer(ours)) {
          out += text(",\"{}\":{}", theirs, *value);
        }
      }
      out += '}';
    }
    // HolisticTraceAnalysis finds a file's rank by the text "rank": N, with its blank.
    out += text("],\n\"distributedInfo\": {{\"rank\": {}}},\n", facts.integer("rank").value_or(0));
    if (!facts.integer("rank")) out.erase(out.rfind("\"distributedInfo\""));
    if (const std::optional<int64_t> wall = facts.integer("wall_ns")) {
      out += text("\"baseTimeNanoseconds\":{},", *wall);
    }
    out += R"("displayTimeUnit":"ms","traceEvents":[)";
  }

  void name_process(int64_t pid, std::string_view name, std::string_view more, std::string_view label) {
    next_event() +=
        text(R"({{"ph":"M","name":"process_name","pid":{},"tid":0,"ts":0,"args":{{"name":{}{}}}}})", pid,
             quoted(name), more);
    next_event() +=
        text(R"({{"ph":"M","name":"process_labels","pid":{},"tid":0,"ts":0,"args":{{"labels":{}}}}})", pid,
             quoted(label));
  }

  int64_t pid_of(TrackId id) {
    const trace::Track& track = run_.track(id);
    const bool is_queue = track.kind == kind::queue;
    if (const auto process = pids_.find(run_.process_of(id)); process != pids_.end() && !is_queue) {
      return process->second;
    }
    const auto [found, is_new] =
        other_pids_.try_emplace(is_queue ? std::pair(track.owner, track.parent) : std::pair(id, id));
    if (!is_new) return found->second;
    const std::optional<int64_t> device = track.attributes.integer("device_index");
    found->second = pid_ids_.take(device);
    const std::string name = is_queue ? text("GPU {}", device.value_or(0)) : track_name(run_, id);
    name_process(found->second, is_queue ? text("{} of {}", name, track_name(run_, track.owner)) : name, "",
                 name);
    return found->second;
  }

  // Makes a thread of this lane. One with a made-up number says which thread it is of.
  int64_t add_thread(const Lane& lane, int64_t pid) {
    const trace::Attributes& facts = run_.track(lane.track).attributes;
    const std::optional<int64_t> real = facts.integer("tid");
    const int64_t wanted = real.value_or(facts.integer("stream").value_or(0));
    const bool is_own = lane.label.empty() && wanted > 0 && wanted < UniqueIds::first_made_up &&
                        tids_.emplace(pid, wanted).second;
    const int64_t tid = is_own ? wanted : tid_ids_.take(std::nullopt);
    next_event() +=
        text(R"({{"ph":"M","name":"thread_name","pid":{},"tid":{},"ts":0,"args":{{"name":{}{}}}}})", pid, tid,
             quoted(lane_name(run_, lane)), real && !is_own ? text(",\"real tid\":{}", *real) : "");
    return tid;
  }

  const std::string& thread_place(TrackId track) {
    std::string& where = first_lanes_[track];
    if (!where.empty()) return where;
    const int64_t pid = pid_of(track);
    return where = text(R"(,"pid":{},"tid":{})", pid, add_thread({track}, pid));
  }

  // A lane with only counters in it needs no thread.
  const std::string& place() {
    if (!place_.empty()) return place_;
    return place_ = lane_.label.empty() ? thread_place(lane_.track)
                                        : text(R"(,"pid":{},"tid":{})", pid_, add_thread(lane_, pid_));
  }

  void write_samples() {
    if (run_.count(report::is_sample) == 0) return;
    job_.output.write(",\n\"samples\":[");
    separator_ = "\n";
    run_.scan(report::is_sample, {}, [this](trace::Batch& batch) {
      const trace::Field stacks = batch.stacks("stack"), weights = batch.field("weight");
      for (size_t row = 0; row < batch.size(); ++row) {
        if (stacks[row] == 0) continue;
        const trace::Event& event = batch.events()[row];
        std::string& out = next_event() += text(R"({{"name":"cpu","tid":{},"sf":{},"weight":{},"ts":)",
                                                run_.tid(event.track).value_or(0), stacks[row], weights[row]);
        append_microseconds(out, event.start);
        out += '}';
      }
    });
    job_.output.write("\n],\n\"stackFrames\":{");
    separator_ = "\n";
    const trace::Names& names = run_.names();
    for (uint32_t id = 1; id < names.frame_count(); ++id) {
      const trace::Frame& frame = names[trace::StackId{id}];
      next_event() +=
          text(R"("{}":{{"name":{},"category":{}{}}})", id, quoted(report::function_of(names, frame)),
               quoted(base_name(names[frame.module])),
               frame.caller != trace::StackId::none ? text(R"(,"parent":"{}")", number(frame.caller)) : "");
    }
    job_.output.write("\n}");
  }

  Job& job_;
  trace::Run& run_;
  UniqueIds pid_ids_;
  UniqueIds tid_ids_;
  std::map<TrackId, int64_t> pids_;
  std::map<std::pair<TrackId, TrackId>, int64_t> other_pids_;
  std::set<std::pair<int64_t, int64_t>> tids_;
  std::map<TrackId, std::string> first_lanes_;
  SliceText text_;
  const char* separator_ = "\n";
  uint64_t last_id_ = 0;
  Lane lane_;
  int64_t pid_ = 0;
  std::string place_;
};

}  // namespace

void write_chrome_json(Job& job) { Document(job).write(); }

}  // namespace timeloom::exports
