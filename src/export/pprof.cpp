// pprof's protobuf. Each stack has its number of samples or spans, their weight, and its thread as a label.
#include <protozero/pbf_writer.hpp>

#include "base/utf8.h"
#include "export/copy.h"
#include "export/stacks.h"
#include "export/track_names.h"
#include "trace/pprof_fields.h"

namespace timeloom::exports {
namespace {

namespace tag = trace::pprof;
using protozero::pbf_writer;

class Message {
 public:
  explicit Message(Job& job) : job_(job), names_(job.run.names()) {}

  void write() {
    const Profile profile = read_profile(job_);
    const bool is_time = profile.unit == "ns";
    add_value_type(profile.is_sampled ? "samples" : "spans", "count");
    if (profile.unit != "samples") {
      add_value_type(!is_time             ? profile.unit
                     : profile.is_sampled ? "cpu"
                                          : "wall",
                     is_time ? "nanoseconds" : "count");
    }
    for (const auto& [key, amount] : profile.amounts) {
      std::vector<uint64_t> locations;
      for (trace::StackId id = key.second; id != trace::StackId::none; id = names_[id].caller) {
        locations.push_back(location_of(names_[id]));
      }
      const std::array values = {amount.count, amount.weight};
      add(tag::profile::sample, [&, track = key.first](pbf_writer& sample) {
        sample.add_packed_uint64(tag::sample::location, locations.begin(), locations.end());
        sample.add_packed_uint64(tag::sample::value, values.begin(),
                                 values.end() - (profile.unit == "samples" ? 1 : 0));
        if (job_.run.process_of(track) == trace::TrackId::none) return;
        for (const auto& [name, of] : {std::pair("thread", track), {"process", job_.run.process_of(track)}}) {
          pbf_writer label(sample, tag::sample::label);
          label.add_uint64(tag::label::key, string(name));
          label.add_uint64(tag::label::text, string(track_name(job_.run, of)));
        }
      });
    }
    for (uint32_t id = 0; id < strings_.size(); ++id) {
      pbf_writer(job_.output.buffer()).add_string(tag::profile::string, valid_utf8(strings_[id]));
    }
    pbf_writer out(job_.output.buffer());
    out.add_int64(tag::profile::time, merged_attributes(job_.run).integer("wall_ns").value_or(0));
    trace::Interval time = {0, 0};
    for (const auto& file : job_.run.files()) time.include(file->time());
    out.add_int64(tag::profile::duration, time.end - time.start);
  }

 private:
  uint64_t string(std::string_view value) { return strings_.intern(value); }

  template <class Fill>
  void add(uint32_t field, const Fill& fill) {
    pbf_writer profile(job_.output.buffer());
    pbf_writer message(profile, field);
    fill(message);
  }

  void add_value_type(std::string_view name, std::string_view unit) {
    add(tag::profile::value_type, [&](pbf_writer& type) {
      type.add_uint64(tag::value_type::name, string(name));
      type.add_uint64(tag::value_type::unit, string(unit));
    });
  }

  // Defines it when it is new.
  template <class Key, class Fill>
  uint64_t id_of(std::map<Key, uint64_t>& known, const Key& key, uint32_t field, const Fill& fill) {
    const auto [found, is_new] = known.try_emplace(key, known.size() + 1);
    const uint64_t id = found->second;
    if (!is_new) return id;
    add(field, [&](pbf_writer& message) {
      message.add_uint64(tag::id, id);
      fill(message);
    });
    return id;
  }

  uint64_t location_of(trace::Frame frame) {
    frame.caller = trace::StackId::none;
    if (const auto found = locations_.find(frame); found != locations_.end()) return found->second;
    const uint64_t mapping = id_of(mappings_, frame.module, tag::profile::mapping, [&](pbf_writer& message) {
      message.add_uint64(tag::mapping::file, string(names_[frame.module]));
      message.add_bool(tag::mapping::has_functions, true);
    });
    const std::pair names(string(report::function_of(names_, frame)), string(names_[frame.file]));
    const uint64_t function = id_of(functions_, names, tag::profile::function, [&names](pbf_writer& message) {
      message.add_uint64(tag::function::name, names.first);
      message.add_uint64(tag::function::file, names.second);
    });
    return id_of(locations_, frame, tag::profile::location, [&](pbf_writer& message) {
      message.add_uint64(tag::location::mapping, mapping);
      pbf_writer line(message, tag::location::line);
      line.add_uint64(tag::line::function, function);
      line.add_uint64(tag::line::number, frame.line);
    });
  }

  Job& job_;
  const trace::Names& names_;
  StringTable strings_;
  std::map<trace::StringId, uint64_t> mappings_;
  std::map<std::pair<uint64_t, uint64_t>, uint64_t> functions_;
  std::map<trace::Frame, uint64_t> locations_;
};

}  // namespace

void write_pprof(Job& job) { Message(job).write(); }

}  // namespace timeloom::exports
