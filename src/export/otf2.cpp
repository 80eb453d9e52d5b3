// The Open Trace Format 2. A lane is a location, and a process a group of them.
#include <otf2/otf2.h>

#include <cmath>

#include "base/format.h"
#include "base/text.h"
#include "export/copy.h"
#include "export/job.h"
#include "export/track_names.h"
#include "report/stack_totals.h"
#include "trace/standard_types.h"

namespace timeloom::exports {
namespace {

using trace::TrackId;

OTF2_Paradigm paradigm_of(const trace::Type& type) {
  if (type.source == "cuda" || type.source == "nccl") return OTF2_PARADIGM_CUDA;
  if (type.source == "opencl") return OTF2_PARADIGM_OPENCL;
  if (type.source == "hip" || type.source == "hsa" || type.source == "rccl") return OTF2_PARADIGM_HIP;
  return type.has(trace::role::range) || type.has(trace::role::mark) ? OTF2_PARADIGM_USER
                                                                     : OTF2_PARADIGM_NONE;
}

OTF2_RegionRole role_of(const trace::Type& type) {
  if (type.has(trace::role::copy) || type.has(trace::role::fill)) return OTF2_REGION_ROLE_DATA_TRANSFER;
  if (type.has(trace::role::call)) return OTF2_REGION_ROLE_WRAPPER;
  return type.has(trace::role::kernel) ? OTF2_REGION_ROLE_FUNCTION : OTF2_REGION_ROLE_CODE;
}

// After a failed write, version 3.0 of the library frees a buffer twice. So it is not let go on, and not
// closed.
OTF2_ErrorCode leave_at_error(void* output, const char* /*file*/, uint64_t /*line*/, const char* /*function*/,
                              OTF2_ErrorCode code, const char* /*pattern*/, va_list /*arguments*/) {
  if (code > OTF2_SUCCESS) static_cast<Output*>(output)->fail(OTF2_Error_GetDescription(code));
  return code;
}

class Archive : public TimelineVisitor {
 public:
  explicit Archive(Job& job) : job_(job), run_(job.run), shift_(shift_to_positive(run_)) {
    OTF2_Error_RegisterCallback(leave_at_error, &job.output);
    archive_ = OTF2_Archive_Open(job.output.temporary_path().c_str(), "traces", OTF2_FILEMODE_WRITE,
                                 OTF2_CHUNK_SIZE_MIN, OTF2_CHUNK_SIZE_MAX / 4, OTF2_SUBSTRATE_POSIX,
                                 OTF2_COMPRESSION_NONE);
    if (archive_ == nullptr) job.output.fail("the archive cannot be opened");
  }
  ~Archive() override { OTF2_Error_RegisterCallback(nullptr, nullptr); }

  void write() {
    static constexpr OTF2_FlushCallbacks flushing = {
        [](void*, OTF2_FileType, OTF2_LocationRef, void*, bool) -> OTF2_FlushType { return OTF2_FLUSH; },
        nullptr};
    check(OTF2_Archive_SetFlushCallbacks(archive_, &flushing, nullptr));
    check(OTF2_Archive_SetSerialCollectiveCallbacks(archive_));
    check(OTF2_Archive_SetCreator(archive_, "timeloom " TIMELOOM_VERSION));
    check(OTF2_Archive_OpenEvtFiles(archive_));
    const auto is_wanted = [](const trace::Type& type) {
      return !type.has(trace::role::diagnostic) && !is_flow(type);
    };
    walk_timeline(run_, is_wanted, Flows::without, *this);
    // An archive must have a location.
    if (locations_.empty()) {
      open_lane({});
      close_lane();
    }
    check(OTF2_Archive_CloseEvtFiles(archive_));
    write_definitions();
    check(OTF2_Archive_Close(std::exchange(archive_, nullptr)));
    job_.leave_out_summaries();
  }

  void open_lane(const Lane& lane) override {
    events_ = OTF2_Archive_GetEvtWriter(archive_, locations_.size());
    if (events_ == nullptr) job_.output.fail("a location cannot be opened");
    const TrackId process = run_.process_of(lane.track);
    const TrackId group = process != TrackId::none ? process : lane.track;
    locations_.push_back(
        {string(lane_name(run_, lane)), groups_.try_emplace(group, groups_.size()).first->second,
         run_.track(lane.track).kind == trace::track_kind::queue ? OTF2_LOCATION_TYPE_ACCELERATOR_STREAM
                                                                 : OTF2_LOCATION_TYPE_CPU_THREAD});
  }
  void close_lane() override {
    check(OTF2_EvtWriter_GetNumberOfEvents(events_, &locations_.back().events));
    check(OTF2_Archive_CloseEvtWriter(archive_, events_));
  }

  void begin(const Item& item) override {
    open_.push_back(region_of(item));
    check(OTF2_EvtWriter_Enter(events_, nullptr, stamp(item.event.start), open_.back()));
  }
  void end(const trace::Event& event) override {
    check(OTF2_EvtWriter_Leave(events_, nullptr, stamp(event.end), open_.back()));
    open_.pop_back();
  }

  void point(const Item& item) override {
    if (item.type.shape == trace::Shape::counter) return write_value(item);
    if (report::is_sample(item.type)) return write_sample(item);
    begin(item);
    end(item.event);
  }

 private:
  struct Location {
    OTF2_StringRef name;
    uint32_t group;
    OTF2_LocationType_enum type;
    uint64_t events = 0;
  };
  struct Region {
    OTF2_StringRef name;
    OTF2_RegionRole role;
    OTF2_Paradigm paradigm;
  };

  void check(OTF2_ErrorCode code) const {
    if (code != OTF2_SUCCESS) job_.output.fail(OTF2_Error_GetDescription(code));
  }
  // Tools print these as they are, and each must fit a chunk.
  OTF2_StringRef string(std::string_view raw) {
    return strings_.intern(printable(raw.substr(0, size_t{512} << 10)));
  }
  OTF2_TimeStamp stamp(trace::Nanos time) {
    const auto shifted = static_cast<uint64_t>(std::max<int64_t>(time + shift_, 0));
    last_ = std::max(last_, shifted);
    return shifted;
  }

  OTF2_RegionRef region_of(const Item& item) {
    const auto [found, is_new] = region_ids_.try_emplace(
        uint64_t{number(item.type_id)} << 32 | number(item.event.name), regions_.size());
    if (!is_new) return found->second;
    const std::string_view name = run_.names()[item.event.name], domain = item.type.attributes.get("domain");
    regions_.push_back({string(domain.empty() ? std::string(name) : text("{}:{}", domain, name)),
                        role_of(item.type), paradigm_of(item.type)});
    return found->second;
  }

  void write_value(const Item& item) {
    OTF2_MetricValue value{};
    value.floating_point = item.values.empty() ? NAN : std::bit_cast<double>(item.values[0]);
    if (!std::isfinite(value.floating_point)) return;
    locations_.back().type = OTF2_LOCATION_TYPE_METRIC;
    const std::pair key(string(run_.names()[item.event.name]), string(item.type.columns[0].unit));
    const OTF2_Type type = OTF2_TYPE_DOUBLE;
    const uint32_t metric = metric_ids_.try_emplace(key, metrics_.size()).first->second;
    if (metric == metrics_.size()) metrics_.push_back(key);
    check(OTF2_EvtWriter_Metric(events_, nullptr, stamp(item.event.start), metric, 1, &type, &value));
  }

  // A calling context is a frame, and has the frame's number less one.
  void write_sample(const Item& item) {
    const std::optional<size_t> column = item.type.column("stack");
    if (!column || item.type.columns[*column].kind != trace::ColumnKind::stack || item.values[*column] == 0) {
      return;
    }
    const auto stack = static_cast<uint32_t>(item.values[*column]);
    uint32_t depth = 0;
    for (trace::StackId at{stack}; at != trace::StackId::none; at = run_.names()[at].caller) ++depth;
    has_samples_ = true;
    check(OTF2_EvtWriter_CallingContextSample(events_, nullptr, stamp(item.event.start), stack - 1, depth + 1,
                                              0));
  }

  std::vector<OTF2_RegionRef> regions_of_frames() {
    std::vector<OTF2_RegionRef> regions;
    std::map<OTF2_StringRef, OTF2_RegionRef> by_name;
    for (uint32_t id = 1; has_samples_ && id < run_.names().frame_count(); ++id) {
      const OTF2_StringRef name = string(report::function_of(run_.names(), run_.names()[trace::StackId{id}]));
      regions.push_back(by_name.try_emplace(name, regions_.size()).first->second);
      if (regions.back() == regions_.size()) {
        regions_.push_back({name, OTF2_REGION_ROLE_FUNCTION, OTF2_PARADIGM_SAMPLING});
      }
    }
    return regions;
  }

  void write_definitions() {
    check(OTF2_Archive_OpenDefFiles(archive_));
    for (uint64_t id = 0; id < locations_.size(); ++id) {
      check(OTF2_Archive_CloseDefWriter(archive_, OTF2_Archive_GetDefWriter(archive_, id)));
    }
    check(OTF2_Archive_CloseDefFiles(archive_));
    const std::vector<OTF2_RegionRef> frames = regions_of_frames();
    std::vector<OTF2_StringRef> groups(groups_.size());
    for (const auto& [track, id] : groups_) groups[id] = string(track_name(run_, track));
    const OTF2_StringRef machine = string("machine"), timer = string("samples");

    OTF2_GlobalDefWriter* out = OTF2_Archive_GetGlobalDefWriter(archive_);
    const int64_t wall = merged_attributes(run_).integer("wall_ns").value_or(0);
    check(OTF2_GlobalDefWriter_WriteClockProperties(
        out, 1'000'000'000, 0, last_ + 1,
        wall > shift_ ? static_cast<uint64_t>(wall - shift_) : OTF2_UNDEFINED_TIMESTAMP));
    for (uint32_t id = 0; id < strings_.size(); ++id) {
      check(OTF2_GlobalDefWriter_WriteString(out, id, std::string(strings_[id]).c_str()));
    }
    check(
        OTF2_GlobalDefWriter_WriteSystemTreeNode(out, 0, machine, machine, OTF2_UNDEFINED_SYSTEM_TREE_NODE));
    for (uint32_t id = 0; id < groups.size(); ++id) {
      check(OTF2_GlobalDefWriter_WriteLocationGroup(out, id, groups[id], OTF2_LOCATION_GROUP_TYPE_PROCESS, 0,
                                                    OTF2_UNDEFINED_LOCATION_GROUP));
    }
    for (uint64_t id = 0; const Location& location : locations_) {
      check(OTF2_GlobalDefWriter_WriteLocation(out, id++, location.name, location.type, location.events,
                                               location.group));
    }
    for (uint32_t id = 0; const Region& region : regions_) {
      check(OTF2_GlobalDefWriter_WriteRegion(out, id++, region.name, region.name, 0, region.role,
                                             region.paradigm, OTF2_REGION_FLAG_NONE, OTF2_UNDEFINED_STRING, 0,
                                             0));
    }
    for (uint32_t id = 0; id < metrics_.size(); ++id) {
      check(OTF2_GlobalDefWriter_WriteMetricMember(out, id, metrics_[id].first, 0, OTF2_METRIC_TYPE_OTHER,
                                                   OTF2_METRIC_ABSOLUTE_POINT, OTF2_TYPE_DOUBLE,
                                                   OTF2_BASE_DECIMAL, 0, metrics_[id].second));
      check(OTF2_GlobalDefWriter_WriteMetricClass(out, id, 1, &id, OTF2_METRIC_ASYNCHRONOUS,
                                                  OTF2_RECORDER_KIND_ABSTRACT));
    }
    if (!has_samples_) return;
    check(OTF2_GlobalDefWriter_WriteInterruptGenerator(out, 0, timer, OTF2_INTERRUPT_GENERATOR_MODE_COUNT,
                                                       OTF2_BASE_DECIMAL, 0, 1));
    for (uint32_t id = 0; id < frames.size(); ++id) {
      // With no caller this wraps to the value for none.
      const uint32_t caller = number(run_.names()[trace::StackId{id + 1}].caller) - 1;
      check(OTF2_GlobalDefWriter_WriteCallingContext(out, id, frames[id], OTF2_UNDEFINED_SOURCE_CODE_LOCATION,
                                                     caller));
    }
  }

  Job& job_;
  trace::Run& run_;
  trace::Nanos shift_;
  OTF2_Archive* archive_ = nullptr;
  OTF2_EvtWriter* events_ = nullptr;
  uint64_t last_ = 0;
  bool has_samples_ = false;
  StringTable strings_;
  std::map<TrackId, uint32_t> groups_;
  std::vector<Location> locations_;
  std::unordered_map<uint64_t, OTF2_RegionRef> region_ids_;
  std::vector<Region> regions_;
  std::vector<OTF2_RegionRef> open_;
  // Names and units.
  std::map<std::pair<OTF2_StringRef, OTF2_StringRef>, uint32_t> metric_ids_;
  std::vector<std::pair<OTF2_StringRef, OTF2_StringRef>> metrics_;
};

}  // namespace

void write_otf2(Job& job) { Archive(job).write(); }

}  // namespace timeloom::exports
