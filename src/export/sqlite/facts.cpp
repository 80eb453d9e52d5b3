#include "export/sqlite/facts.h"

#include <ctime>

#include "base/format.h"
#include "base/text.h"
#include "export/copy.h"
#include "report/tables/tables.h"
#include "trace/definitions.h"
#include "trace/diagnostic.h"
#include "trace/standard_types.h"

namespace timeloom::exports::sqlite {
namespace {

namespace kind = trace::track_kind;
using trace::TrackId;

constexpr int64_t id_mask = 0xffffff;
constexpr int64_t no_stream = UINT32_MAX;

void write_enumerations(Connection& connection) {
  const auto write = [&connection](const char* table, std::string_view prefix, std::string_view names) {
    Insert insert = connection.create_for_insert(table, "id*,name:T,label:T");
    for (int64_t id = 0; const std::string_view entry : split(names, ',')) {
      // "NAME=Label", and "59:NAME=Label" where the numbers jump.
      const size_t colon = entry.find(':'), equals = entry.find('=');
      if (colon != std::string_view::npos) id = parse_integer(entry.substr(0, colon)).value_or(0);
      insert({id++, std::string(prefix).append(entry.substr(colon + 1, equals - colon - 1)),
              entry.substr(equals + 1)});
    }
  };
  write("ENUM_CUDA_MEMCPY_OPER", "CUDA_MEMCPY_KIND_",
        "UNKNOWN=Unknown,HTOD=Host-to-Device,DTOH=Device-to-Host,HTOA=Host-to-Array,ATOH=Array-to-Host,ATOA="
        "Array-to-Array,ATOD=Array-to-Device,DTOA=Device-to-Array,DTOD=Device-to-Device,HTOH=Host-to-Host,"
        "PTOP=Peer-to-Peer,UVM_HTOD=Unified Host-to-Device,UVM_DTOH=Unified Device-to-Host,UVM_DTOD=Unified "
        "Device-to-Device");
  write(
      "ENUM_CUDA_MEM_KIND", "CUDA_MEMOPR_MEMORY_KIND_",
      "PAGEABLE=Pageable,PINNED=Pinned,DEVICE=Device,ARRAY=Array,MANAGED=Managed,DEVICE_STATIC=Device Static,"
      "MANAGED_STATIC=Managed Static,UNKNOWN=Unknown");
  write("ENUM_CUPTI_SYNC_TYPE", "CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_",
        "UNKNOWN=Unknown,EVENT_SYNCHRONIZE=Event sync,STREAM_WAIT_EVENT=Stream wait "
        "sync,STREAM_SYNCHRONIZE=Stream sync,"
        "CONTEXT_SYNCHRONIZE=Context sync");
  write(
      "ENUM_CUPTI_STREAM_TYPE", "CUPTI_ACTIVITY_STREAM_CREATE_FLAG_",
      "UNKNOWN=Unknown stream type,DEFAULT=Default stream,NON_BLOCKING=Non-blocking stream,NULL=Null stream");
  write("ENUM_DIAGNOSTIC_SEVERITY_LEVEL", "",
        "Unknown=Unknown,Info=Info,Warning=Warning,Error=Error,Verbose=Verbose");
  write("ENUM_SAMPLING_THREAD_STATE", "",
        "Unknown=Unknown,Running=Running,Interruptible=Interruptible,6:Unscheduled=Unscheduled");
  write("ENUM_NSYS_EVENT_TYPE", "Nvtx",
        "33:Category=NvtxCategory,Mark=NvtxMark,39:Thread=NvtxThread,59:PushPopRange=NvtxPushPopRange,"
        "StartEndRange=NvtxStartEndRange,75:DomainCreate=NvtxDomainCreate,DomainDestroy=NvtxDomainDestroy");
}

void write_session(Connection& connection, trace::Run& run) {
  Insert meta = connection.create_for_insert("META_DATA_EXPORT", "name!:T,value:T");
  for (const auto& [name, value] : {std::pair("PRODUCT_NAME", "Timeloom"),
                                    {"PRODUCT_VERSION", TIMELOOM_VERSION},
                                    {"SCHEMA_VERSION", "3.20.0"},
                                    {"SCHEMA_VERSION_MAJOR", "3"},
                                    {"SCHEMA_VERSION_MINOR", "20"},
                                    {"SCHEMA_VERSION_MICRO", "0"}}) {
    meta({text("EXPORT_{}", name), value});
  }
  const trace::Attributes facts = merged_attributes(run);
  Insert capture = connection.create_for_insert("META_DATA_CAPTURE", "name!:T,value:T");
  for (const auto& [name, value] : facts.items()) capture({name, value});

  const int64_t wall = facts.integer("wall_ns").value_or(0);
  const time_t seconds = wall / 1'000'000'000;
  tm parts{};
  std::string when(32, '\0');
  when.resize(gmtime_r(&seconds, &parts) != nullptr ? strftime(when.data(), when.size(), "%FT%T", &parts)
                                                    : 0);
  connection.create_for_insert("TARGET_INFO_SESSION_START_TIME",
                               "utcEpochNs,utcTime:T,localTime:T,systemClockNs")(
      {wall, when, when, value_of(facts.integer("monotonic_ns"))});
  int64_t end = 0;
  for (const auto& file : run.files()) end = std::max(end, file->time().end);
  connection.create_for_insert("ANALYSIS_DETAILS",
                               "globalVid!,duration!,startTime!,stopTime!")({int64_t{1} << 48, end, 0L, end});

  Insert messages = connection.create_for_insert(
      "DIAGNOSTIC_EVENT", "timestamp!,timestampType!,source!,severity!,text!:T,globalPid");
  for (const trace::Diagnostic& found : read_diagnostics(run)) {
    messages(
        {found.time.empty() ? 0 : found.time.start, 1L, 3L, found.is_warning ? 2L : 1L, found.text(), {}});
  }
}

void write_devices(Connection& connection, const trace::Run& run, const std::vector<Place>& places) {
  Insert gpus = connection.create_for_insert("TARGET_INFO_GPU",
                                             "vmId!,id!,name:T,busLocation:T,totalMemory,memoryBandwidth,"
                                             "clockRate,smCount,uuid:T,chipName:T,computeMajor,computeMinor");
  Insert devices =
      connection.create_for_insert("TARGET_INFO_CUDA_DEVICE", "gpuId,cudaId!,pid!,uuid:T,numMultiprocessors");
  Insert streams = connection.create_for_insert(
      "TARGET_INFO_CUDA_STREAM", "streamId!,hwId!,vmId!,processId!,contextId!,priority!,flag!");
  Insert contexts = connection.create_for_insert("TARGET_INFO_CUDA_CONTEXT_INFO",
                                                 "nullStreamId!,hwId!,vmId!,processId!,deviceId!,contextId!");
  std::set<std::tuple<char, int64_t, int64_t>> written;
  std::map<std::array<int64_t, 3>, int64_t> null_streams;
  for (size_t id = 0; const trace::Track& track : run.tracks()) {
    const Place& place = places[id++];
    const trace::Attributes& facts = (track.kind == kind::queue ? run.track(track.parent) : track).attributes;
    const auto number = [&facts](const char* key) { return value_of(facts.integer(key)); };
    const int64_t index = facts.integer("index").value_or(0), pid = place.global_pid >> 24 & id_mask;
    if (track.kind == kind::device && written.emplace('g', index, 0).second) {
      const std::vector<std::string_view> version = split(facts.get("compute_capability"), '.');
      gpus({int64_t{1} << 48, index, track.name, facts.get("pci"), number("memory_bytes"),
            number("memory_bandwidth"), number("clock_hz"), number("multiprocessors"), facts.get("uuid"),
            facts.get("chip"), value_of(version.empty() ? std::nullopt : parse_integer(version[0])),
            value_of(version.empty() ? std::nullopt : parse_integer(version.back()))});
    }
    if (track.kind != kind::queue) continue;
    if (written.emplace('d', pid, place.device).second) {
      devices({index, place.device, pid, facts.get("uuid"), number("multiprocessors")});
    }
    int64_t flag = 3;
    while (flag > 0 &&
           track.attributes.get("stream_kind") != trace::stream_kind(static_cast<uint64_t>(flag))) {
      --flag;
    }
    int64_t& null_stream = null_streams[{pid, place.device, place.context}];
    if (flag == 3) null_stream = place.stream;
    if (place.stream != no_stream && written.emplace('s', pid, place.stream).second) {
      streams(
          {place.stream, 0L, 1L, pid, place.context, track.attributes.integer("priority").value_or(0), flag});
    }
  }
  for (const auto& [key, stream] : null_streams) contexts({stream, 0L, 1L, key[0], key[1], key[2]});
}

void write_tracks(Connection& connection, trace::Run& run, const std::vector<Place>& places) {
  Insert processes = connection.create_for_insert("PROCESSES", "globalPid,pid,name:T");
  Insert threads = connection.create_for_insert("ThreadNames", "nameId!,priority,globalTid");
  Insert tracks = connection.create_for_insert("TIMELOOM_TRACKS",
                                               "id*,kind:T,name:T,parentId,ownerId,globalTid,attributes:T");
  std::string definitions;
  put_run(definitions, merged_attributes(run));
  for (uint32_t id = 0; id < run.types().size(); ++id) {
    put_type(definitions, trace::TypeId{id}, run.types()[id]);
  }
  std::set<int64_t> named;
  for (uint32_t id = 1; id < run.tracks().size(); ++id) {
    const trace::Track track = merged_track(run, TrackId{id});
    put_track(definitions, TrackId{id}, track);
    tracks({int64_t{id}, track.kind, track.name, int64_t{number(track.parent)}, int64_t{number(track.owner)},
            places[id].global_tid, report::attributes_json(track.attributes)});
    if (track.kind == kind::process) processes({places[id].global_pid, run.pid(TrackId{id}), track.name});
    if (track.kind == kind::thread && !track.name.empty() && named.insert(places[id].global_tid).second) {
      threads({int64_t{number(run.names().intern(track.name))},
               value_of(track.attributes.integer("priority")), places[id].global_tid});
    }
  }
  connection.create_for_insert("TIMELOOM_DEFINITIONS", "data:B")({Bytes{definitions}});
}

void write_names(Connection& connection, const trace::Names& names,
                 const std::set<trace::StringId>& not_text) {
  Insert strings = connection.create_for_insert("StringIds", "id*,value!:T");
  for (uint32_t id = 0; id < names.string_count(); ++id) {
    if (!not_text.contains(trace::StringId{id})) strings({int64_t{id}, names[trace::StringId{id}]});
  }
  Insert frames = connection.create_for_insert("TIMELOOM_FRAMES",
                                               "id*,callerId,functionId,moduleId,fileId,line,address,flags");
  for (uint32_t id = 1; id < names.frame_count(); ++id) {
    const trace::Frame& frame = names[trace::StackId{id}];
    for (const uint64_t value : std::initializer_list<uint64_t>{
             id, number(frame.caller), number(frame.function), number(frame.module), number(frame.file),
             frame.line, frame.address, frame.flags}) {
      frames.put(static_cast<int64_t>(value));
    }
  }
}

}  // namespace

std::vector<Place> places_of(const trace::Run& run) {
  std::vector<Place> places(run.tracks().size());
  std::map<int64_t, int64_t> machines;
  for (size_t id = places.size(); id-- > 0;) {
    const int64_t pid = run.tracks()[id].attributes.integer("pid").value_or(0) & id_mask;
    places[id].global_pid =
        (run.tracks()[id].kind == kind::process ? ++machines[pid] & 0x7fff : 1) << 48 | pid << 24;
  }
  for (uint32_t id = 0; id < places.size(); ++id) {
    const trace::Attributes& facts = run.tracks()[id].attributes;
    const int64_t process = places[number(run.process_of(TrackId{id}))].global_pid;
    places[id] = {process | (facts.integer("tid").value_or(0) & id_mask),
                  process,
                  facts.integer("device_index").value_or(0),
                  facts.integer("context").value_or(0),
                  facts.integer("green_context"),
                  facts.integer("stream").value_or(no_stream)};
  }
  return places;
}

void write_facts(Connection& connection, trace::Run& run, const std::vector<Place>& places,
                 const std::set<trace::StringId>& not_text) {
  write_enumerations(connection);
  write_session(connection, run);
  write_devices(connection, run, places);
  write_tracks(connection, run, places);
  write_names(connection, run.names(), not_text);
}

}  // namespace timeloom::exports::sqlite
