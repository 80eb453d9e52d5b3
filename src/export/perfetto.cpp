// Perfetto's protobuf: track events and stack samples, all from one writer.
#include <protozero/pbf_writer.hpp>

#include <cmath>

#include "base/decimal.h"
#include "base/format.h"
#include "base/text.h"
#include "base/utf8.h"
#include "export/copy.h"
#include "export/job.h"
#include "export/slice_text.h"
#include "export/track_names.h"
#include "report/stack_totals.h"
#include "trace/perfetto_fields.h"
#include "trace/standard_types.h"

namespace timeloom::exports {
namespace {

namespace tag = trace::perfetto;
using protozero::pbf_writer;
using trace::TrackId;

class Packets : public TimelineVisitor {
 public:
  explicit Packets(Job& job)
      : job_(job),
        run_(job.run),
        shift_(shift_to_positive(run_)),
        pids_(unique_pids(run_, pid_ids_)),
        text_(run_, pids_) {}

  void write() {
    packet(std::nullopt, [this](pbf_writer& out) {
      out.add_uint32(tag::packet::flags, tag::packet::clears_state);
      pbf_writer snapshot(out, tag::packet::clocks);
      const auto add_clock = [&snapshot](uint64_t id, int64_t reading) {
        pbf_writer clock(snapshot, tag::snapshot::clock);
        clock.add_uint64(tag::clock::id, id);
        clock.add_int64(tag::clock::reading, reading);
      };
      add_clock(tag::boot_clock, shift_);
      if (const int64_t wall = merged_attributes(run_).integer("wall_ns").value_or(0); wall > 0) {
        add_clock(tag::wall_clock, wall);
      }
    });
    job_.leave_out("arrows from a launch to work that was over before it",
                   walk_timeline(run_, [](const trace::Type&) { return true; }, Flows::with, *this));
    job_.leave_out_summaries();
  }

  void open_lane(const Lane& lane) override {
    lane_ = lane;
    lane_id_ = 0;
    counters_.clear();
  }
  void begin(const Item& item) override { write_slice(item, tag::event::begin); }
  void end(const trace::Event& event) override {
    write_event(event.end, lane_id_,
                [](pbf_writer& out) { out.add_uint32(tag::event::type, tag::event::end); });
  }

  void point(const Item& item) override {
    if (item.type.shape == trace::Shape::counter) return write_value(item);
    report::is_sample(item.type) ? write_sample(item) : write_slice(item, tag::event::instant);
  }

  // In this older form an end has its own time, so an arrow can lead into a wait that began before its cause.
  void flow(const Flow& flow) override {
    const std::string_view name = flow.kind == trace::link_kind::launch ? "ac2g" : flow.kind;
    write_event(flow.time, lane_id_, [&](pbf_writer& out) {
      out.add_uint64(tag::event::category_id, intern(tag::tables::categories, name));
      out.add_uint64(tag::event::name_id, intern(tag::tables::event_names, name));
      pbf_writer legacy(out, tag::event::legacy);
      legacy.add_int32(tag::legacy::phase, flow.is_effect ? 'f' : 's');
      legacy.add_uint64(tag::legacy::id, flow.id);
      if (flow.is_effect) legacy.add_bool(tag::legacy::binds_to_enclosing, true);
    });
  }

 private:
  template <class Fill>
  void packet(std::optional<trace::Nanos> time, const Fill& fill) {
    pbf_writer all(job_.output.buffer());
    pbf_writer out(all, tag::packet_in_trace);
    if (time) out.add_int64(tag::packet::time, std::max<int64_t>(*time + shift_, 0));
    out.add_uint32(tag::packet::sequence, 1);
    fill(out);
    if (!interned_.empty()) out.add_message(tag::packet::interned, std::exchange(interned_, {}));
  }

  template <class Fill>
  void write_event(trace::Nanos time, uint64_t track, const Fill& fill) {
    packet(time, [&](pbf_writer& out) {
      out.add_uint32(tag::packet::flags, tag::packet::needs_state);
      pbf_writer event(out, tag::packet::event);
      event.add_uint64(tag::event::track, track);
      fill(event);
    });
  }

  // Adds an entry to the tables of the packet that is being written.
  template <class Fill>
  void define(uint32_t table, uint64_t id, const Fill& fill) {
    pbf_writer tables(interned_);
    pbf_writer entry(tables, table);
    entry.add_uint64(tag::interned::id, id);
    fill(entry);
  }

  uint64_t intern(uint32_t table, std::string_view name) {
    auto& [strings, has_empty] = tables_[table];
    const size_t before = strings.size();
    const uint64_t id = uint64_t{strings.intern(name)} + 1;
    if (strings.size() > before || (name.empty() && !std::exchange(has_empty, true))) {
      define(table, id,
             [name](pbf_writer& entry) { entry.add_string(tag::interned::text, valid_utf8(name)); });
    }
    return id;
  }

  template <class Fill>
  uint64_t describe(uint64_t parent, const Fill& fill) {
    packet(std::nullopt, [&](pbf_writer& out) {
      pbf_writer track(out, tag::packet::track);
      track.add_uint64(tag::track::id, ++last_track_);
      if (parent != 0) track.add_uint64(tag::track::parent, parent);
      fill(track);
    });
    return last_track_;
  }

  uint64_t describe_named(uint64_t parent, const std::string& name) {
    return describe(parent,
                    [&name](pbf_writer& track) { track.add_string(tag::track::name, valid_utf8(name)); });
  }

  std::pair<int64_t, int64_t> thread_ids(TrackId id) {
    const auto [found, is_new] = tids_.try_emplace(id);
    const auto process = pids_.find(run_.process_of(id));
    const int64_t pid = process != pids_.end() ? process->second : 0;
    const std::optional<int64_t> tid = run_.tid(id);
    // A main thread has the number of its process, also where that is made up.
    if (is_new) found->second = tid == run_.pid(id) ? pid : tid_ids_.take(tid > 0 ? tid : std::nullopt);
    if (is_new && tid != run_.pid(id) && found->second >= UniqueIds::first_made_up) found->second *= 2;
    return {pid, found->second};
  }

  uint64_t track_of(TrackId id) {
    if (const auto found = described_.find(id); found != described_.end()) return found->second;
    const std::string name = valid_utf8(track_name(run_, id));
    const TrackId process = run_.process_of(id);
    if (!pids_.contains(process)) return described_[id] = describe_named(0, name);
    if (process == id) {
      return described_[id] = describe(0, [&](pbf_writer& track) {
               pbf_writer descriptor(track, tag::track::process);
               descriptor.add_int64(tag::process::pid, pids_[id]);
               descriptor.add_string(tag::process::name, name);
             });
    }
    const uint64_t parent = track_of(process);
    if (run_.track(id).kind != trace::track_kind::thread) {
      return described_[id] = describe_named(parent, name);
    }
    return described_[id] = describe(parent, [&](pbf_writer& track) {
             pbf_writer descriptor(track, tag::track::thread);
             descriptor.add_int64(tag::thread::pid, thread_ids(id).first);
             descriptor.add_int64(tag::thread::tid, thread_ids(id).second);
             descriptor.add_string(tag::thread::name, name);
           });
  }

  // Perfetto's page folds the tracks under a thread away, and shows those under a process.
  uint64_t describe_lane() {
    const uint64_t own = track_of(lane_.track);
    if (lane_.label.empty()) return own;
    const bool is_of_queue = run_.track(lane_.track).kind == trace::track_kind::queue;
    return describe_named(is_of_queue ? track_of(run_.process_of(lane_.track)) : own, lane_name(run_, lane_));
  }

  void add_argument(pbf_writer& event, const JsonMember& member) {
    const auto& [bytes, kind] = member.value;
    pbf_writer out(event, tag::event::argument);
    out.add_uint64(tag::argument::name_id, intern(tag::tables::argument_names, member.key));
    const bool is_word = kind == JsonValue::word;
    if (is_word && is_whole_number(bytes)) {
      return out.add_int64(tag::argument::integer, parse_decimal(bytes).value_or(0));
    }
    if (is_word && (bytes == "true" || bytes == "false")) {
      return out.add_bool(tag::argument::boolean, bytes == "true");
    }
    const bool is_long_integer = bytes.find_first_not_of("0123456789") == std::string_view::npos;
    if (const std::optional<double> real = is_word && !is_long_integer ? parse_real(bytes) : std::nullopt) {
      return out.add_double(tag::argument::real, *real);
    }
    if (kind != JsonValue::nested) return out.add_string(tag::argument::text, valid_utf8(bytes));
    std::string json;
    append_json(json, member.value);
    out.add_string(tag::argument::json, json);
  }

  void write_slice(const Item& item, tag::event::Type type) {
    if (lane_id_ == 0) lane_id_ = describe_lane();
    text_.describe(item);
    write_event(item.event.start, lane_id_, [&](pbf_writer& out) {
      out.add_uint32(tag::event::type, type);
      out.add_uint64(tag::event::category_id, intern(tag::tables::categories, text_.category()));
      out.add_uint64(tag::event::name_id, intern(tag::tables::event_names, text_.name()));
      for (const JsonMember& member : text_.arguments()) add_argument(out, member);
    });
  }

  void write_value(const Item& item) {
    const double value = item.values.empty() ? NAN : std::bit_cast<double>(item.values[0]);
    if (!std::isfinite(value)) return;
    uint64_t& id = counters_[item.event.name];
    if (id == 0) {
      id = describe(track_of(item.event.track), [&](pbf_writer& track) {
        track.add_string(tag::track::name, valid_utf8(run_.names()[item.event.name]));
        pbf_writer(track, tag::track::counter)
            .add_string(tag::counter::unit_name, valid_utf8(item.type.columns[0].unit));
      });
    }
    write_event(item.event.start, id, [value](pbf_writer& out) {
      out.add_uint32(tag::event::type, tag::event::counter);
      out.add_double(tag::event::real, value);
    });
  }

  uint64_t intern_frame(const trace::Frame& frame) {
    const trace::Names& names = run_.names();
    const uint64_t function = intern(tag::tables::functions, report::function_of(names, frame));
    const uint64_t path = intern(tag::tables::paths, base_name(names[frame.module]));
    if (mappings_.insert(path).second) {
      define(tag::tables::mappings, path,
             [path](pbf_writer& entry) { entry.add_uint64(tag::frame::path_of_mapping, path); });
    }
    const auto [found, is_new] = frames_.try_emplace({function, path}, frames_.size() + 1);
    if (!is_new) return found->second;
    define(tag::tables::frames, found->second, [&, id = found->second](pbf_writer& entry) {
      entry.add_uint64(tag::frame::function, function);
      entry.add_uint64(tag::frame::mapping, path);
      entry.add_uint64(tag::frame::address, id);
    });
    return found->second;
  }

  void write_sample(const Item& item) {
    const std::optional<size_t> column = item.type.column("stack"), cpu = item.type.column("cpu");
    if (!column || item.type.columns[*column].kind != trace::ColumnKind::stack || item.values[*column] == 0) {
      return;
    }
    const trace::StackId stack{static_cast<uint32_t>(item.values[*column])};
    track_of(item.event.track);
    if (stacks_.insert(stack).second) {
      std::vector<uint64_t> frames;
      for (trace::StackId at = stack; at != trace::StackId::none; at = run_.names()[at].caller) {
        frames.push_back(intern_frame(run_.names()[at]));
      }
      define(tag::tables::stacks, number(stack), [&frames](pbf_writer& entry) {
        for (size_t i = frames.size(); i-- > 0;) entry.add_uint64(tag::frame::frames_of_stack, frames[i]);
      });
    }
    packet(item.event.start, [&](pbf_writer& out) {
      out.add_uint32(tag::packet::flags, tag::packet::needs_state);
      pbf_writer sample(out, tag::packet::sample);
      sample.add_uint64(tag::sample::cpu,
                        cpu && item.values[*cpu] != trace::unknown_cpu ? item.values[*cpu] : 0);
      sample.add_int64(tag::sample::pid, thread_ids(item.event.track).first);
      sample.add_int64(tag::sample::tid, thread_ids(item.event.track).second);
      sample.add_uint64(tag::sample::stack, number(stack));
    });
  }

  Job& job_;
  trace::Run& run_;
  trace::Nanos shift_;
  UniqueIds pid_ids_;
  UniqueIds tid_ids_;
  std::map<TrackId, int64_t> pids_;
  std::map<TrackId, int64_t> tids_;
  SliceText text_;
  std::map<TrackId, uint64_t> described_;
  uint64_t last_track_ = 0;
  std::string interned_;
  // Each with whether the empty string has been defined.
  std::array<std::pair<StringTable, bool>, tag::tables::mappings> tables_;
  std::set<uint64_t> mappings_;
  std::map<std::pair<uint64_t, uint64_t>, uint64_t> frames_;
  std::set<trace::StackId> stacks_;
  Lane lane_;
  uint64_t lane_id_ = 0;
  std::map<trace::StringId, uint64_t> counters_;
};

}  // namespace

void write_perfetto(Job& job) { Packets(job).write(); }

}  // namespace timeloom::exports
