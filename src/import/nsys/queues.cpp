#include "import/nsys/queues.h"

#include "base/format.h"
#include "trace/standard_types.h"

namespace timeloom::import::nsys {

using trace::TrackId;

Queues::Queues(Export& from) : from_(from) {
  for (Rows rows = from.database().select("TARGET_INFO_CUDA_DEVICE"); rows.next();) {
    if (const std::optional<int64_t> gpu = rows.exact(rows.cell("gpuId"))) {
      gpus_[{rows.natural(rows.cell("pid")), rows.integer(rows.cell("cudaId"))}] = *gpu;
    }
  }
  for (Rows rows = from.database().select("TARGET_INFO_GPU"); rows.next();) {
    trace::Track& device = known_devices_[rows.integer(rows.cell("id"))];
    device.name = rows.text(rows.cell("name"));
    for (const auto& [column, key] : {std::pair("busLocation", "pci"),
                                      {"totalMemory", "memory_bytes"},
                                      {"smCount", "multiprocessors"},
                                      {"memoryBandwidth", "memory_bandwidth"},
                                      {"clockRate", "clock_hz"},
                                      {"chipName", "chip"}}) {
      if (!rows.text(rows.cell(column)).empty()) device.attributes.set(key, rows.text(rows.cell(column)));
    }
  }
  for (Rows rows = from.database().select("TARGET_INFO_CUDA_STREAM"); rows.next();) {
    stream_flags_[{rows.natural(rows.cell("processId")), rows.integer(rows.cell("streamId"))}] =
        rows.integer(rows.cell("flag"));
  }
}

void Queues::prepare(const EventTable& table) {
  const std::array names = {"globalPid", "deviceId", "contextId", "greenContextId", "streamId"};
  for (size_t i = 0; i < names.size(); ++i) cells_[i] = table.cell(names[i]);
}

TrackId Queues::find(const Rows& row) {
  Key key{};
  for (size_t i = 0; i < key.size(); ++i) key[i] = row.integer(cells_[i]);
  const auto [found, is_new] = queues_.try_emplace(key);
  if (is_new) found->second = add_queue(key);
  return found->second;
}

TrackId Queues::add_queue(const Key& key) {
  const auto [global_pid, index, context, green_context, stream] = key;
  const uint64_t pid = Export::pid_of(static_cast<uint64_t>(global_pid));
  trace::Track queue{trace::track_kind::queue, "", device(pid, index),
                     from_.process(static_cast<uint64_t>(global_pid))};
  queue.attributes.set("device_index", index).set("context", context);
  if (green_context != 0) queue.attributes.set("green_context", green_context);
  if (static_cast<uint32_t>(stream) != invalid_id) {
    queue.name = text("Stream {}", stream);
    queue.attributes.set("stream", stream);
  }
  if (const char* kind = trace::stream_kind(static_cast<uint64_t>(stream_flags_[{pid, stream}]))) {
    queue.attributes.set("stream_kind", kind);
  }
  return from_.writer().add_track(std::move(queue));
}

// Each process numbers the devices that it may see from 0.
TrackId Queues::device(uint64_t pid, int64_t index) {
  const int64_t gpu = gpus_.try_emplace({pid, index}, index).first->second;
  const auto [found, is_new] = devices_.try_emplace(gpu);
  if (is_new) {
    trace::Track track = known_devices_[gpu];
    track.kind = trace::track_kind::device;
    track.parent = from_.host();
    track.attributes.set("index", gpu);
    found->second = from_.writer().add_track(std::move(track));
  }
  return found->second;
}

}  // namespace timeloom::import::nsys
