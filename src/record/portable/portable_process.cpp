#include "record/portable/portable_process.h"

#include "base/format.h"
#include "base/text.h"
#include "record/device_records.h"
#include "record/portable/untimed.h"
#include "trace/portable_types.h"
#include "wire/gpu.h"

namespace timeloom::record {
namespace {

namespace portable = wire::portable;
using portable::Reason;
using trace::Interval;
using trace::Nanos;

// A program may make a window for each frame.
constexpr size_t max_surfaces = 4096;
constexpr Nanos patience_at_end = 1'000'000'000;

bool is_api(portable::Api api) { return static_cast<size_t>(api) < portable::api_count; }
const char* source_of(portable::Api api) { return portable::sources[static_cast<size_t>(api)]; }

std::string name_by_counts(const std::array<uint64_t, 6>& counts) {
  std::vector<std::string> parts;
  for (size_t i = 0; const char* name : {"draws", "dispatches", "transfers"}) {
    if (counts[i++] > 0) parts.emplace_back(name);
  }
  return parts.empty() ? "(barriers or passes)" : text("({})", join(parts, ", "));
}

}  // namespace

bool PortableProcess::add(wire::Head head, const uint64_t* words, std::string_view text) {
  using namespace wire::portable;
  text_ = text;
  return take_one_of<Work, Mark, Reading, Wait, Present, Allocation, Untimed, portable::Queue, QueueName,
                     portable::Device, Gone>(head, words, [this](const auto& record) { take(record); });
}

void PortableProcess::take(const portable::Device& record) {
  if (!is_api(record.api)) return;
  const size_t line_end = std::min(text_.find('\n'), text_.size());
  trace::Track facts{.name = std::string(text_.substr(0, line_end))};
  facts.attributes.set(text("{}_version", source_of(record.api)),
                       text_.substr(std::min(line_end + 1, text_.size())));
  if (record.memory_bytes != 0) {
    facts.attributes.set("memory_bytes", static_cast<int64_t>(record.memory_bytes));
  }
  const bool has_uuid = record.uuid != decltype(record.uuid){};
  if (has_uuid) facts.attributes.set("uuid", wire::gpu::uuid_text(record.uuid).data());
  const trace::TrackId track = devices_.identify_portable(
      has_uuid ? std::string(facts.attributes.get("uuid")) : text("{} {}", facts.name, record.ordinal),
      facts);
  by_number_[record.device] =
      std::make_shared<Device>(Device{record.api,
                                      track,
                                      recording_.writer.track(track).attributes.integer("index").value_or(0),
                                      {record.tick_ns, record.clock_bits}});
}

void PortableProcess::take(const portable::Reading& record) {
  if (const auto device = by_number_.find(record.device); device != by_number_.end()) {
    device->second->clock.add_reading(record.value, {nanos(record.before), nanos(record.after)});
  }
}

trace::TrackId PortableProcess::add_queue_track(const Device& device, uint32_t context,
                                                std::optional<uint32_t> stream, std::string name) {
  trace::Track queue{trace::track_kind::queue, std::move(name), device.track, threads_.process()};
  queue.attributes.set("device_index", device.index)
      .set("context", context)
      .set("api", source_of(device.api));
  if (stream) queue.attributes.set("stream", *stream).set("queue_kind", queue.name);
  return recording_.writer.add_track(std::move(queue));
}

void PortableProcess::take(const portable::Queue& record) {
  const auto device = by_number_.find(record.device);
  if (device == by_number_.end() || queues_.contains(record.queue)) return;
  const trace::TrackId track =
      add_queue_track(*device->second, record.device, record.queue, std::string(text_));
  // Vulkan's are numbered by their family.
  if (device->second->api != Api::vulkan) {
    recording_.writer.edit_track(track).name += text(" {}", record.queue);
  }
  queues_.try_emplace(record.queue, Queue{device->second, track, {recording_, track}});
}

PortableProcess::Queue* PortableProcess::find_queue(uint64_t number) {
  const auto found = queues_.find(number);
  return found != queues_.end() ? &found->second : nullptr;
}

void PortableProcess::take(const portable::QueueName& record) {
  if (const Queue* queue = find_queue(record.queue)) recording_.writer.edit_track(queue->track).name = text_;
}

void PortableProcess::end_queue(Queue& queue) {
  queue.labels.finish();
  if (const DeviceClock& clock = queue.device->clock; queue.last_timed && clock.is_calibrated()) {
    recording_.writer.edit_track(queue.track).attributes.set("clock_error_ns", clock.error());
  }
  recording_.retire_track(queue.track);
}

void PortableProcess::end_device(const Device& device) {
  if (device.all_queues != trace::TrackId::none) recording_.retire_track(device.all_queues);
  if (!device.has_work || device.clock.is_calibrated()) return;
  trace::Diagnostic guess = uncalibrated_clock(device.api);
  guess.track = threads_.process();
  guess.time = {0, recording_.clock.last_sync()};
  recording_.report(guess);
}

void PortableProcess::take(const portable::Gone& record) {
  surfaces_.erase(record.surface);
  if (auto queue = queues_.extract(record.queue)) end_queue(queue.mapped());
  if (const auto device = by_number_.extract(record.device)) end_device(*device.mapped());
}

// The device lags behind the host. So work that was launched in a capture window is kept whole, however late.
void PortableProcess::write(const Queue* queue, Api api, uint8_t kind, trace::Event event,
                            std::string_view name, std::initializer_list<uint64_t> values) {
  const bool is_whole = queue != nullptr && queue->is_kept;
  if (!is_whole && recording_.capture.overlapping({event.start, event.end}).empty()) return;
  std::optional<trace::TypeId>& type = types_[static_cast<size_t>(api)][kind];
  if (!type) {
    // In the order of Work::Form and OtherType.
    constexpr std::array<trace::Type (*)(std::string), type_count> makers = {
        trace::submission_type,    trace::commands_type,     trace::secondary_commands_type,
        trace::queued_kernel_type, trace::queued_copy_type,  trace::queued_fill_type,
        trace::queued_marker_type, trace::event_record_type, trace::synchronization_type,
        trace::allocation_type,    trace::frame_type};
    type = recording_.writer.declare(makers[kind](source_of(api)));
  }
  event.name = recording_.writer.intern(name);
  is_whole ? recording_.add_whole(*type, event, values.begin())
           : recording_.add(*type, event, values.begin());
}

void PortableProcess::place_whole(Queue& queue, const Work& record) {
  const Nanos launch = nanos(record.launched);
  if (launch > awaited_until_) is_caught_up_[static_cast<size_t>(queue.device->api)] = true;
  queue.ticket = record.ticket;
  queue.is_kept = !recording_.capture.overlapping({launch, launch}).empty();
  queue.placement.reset();
  if (record.is_timed != 0) {
    queue.placement = queue.device->clock.place(record.start, record.end, {launch, nanos(record.seen)});
    if (!queue.placement) count(queue.device->api, Reason::implausible);
  }
  if (!queue.placement) return;
  // The line may have moved a little since the work before it.
  Interval& time = queue.placement->time;
  if (queue.last_timed && queue.placement->follows(*queue.last_timed) &&
      time.start < queue.last_timed->time.end) {
    const Nanos start = std::min(queue.last_timed->time.end, nanos(record.seen));
    time = {start, std::max(start, std::min(start + (time.end - time.start), nanos(record.seen)))};
  }
  queue.last_timed = queue.placement;
  queue.device->has_work = true;
  queue.labels.note_work(time, queue.is_kept);
}

void PortableProcess::write_work(Queue& queue, const Work& record, Interval time) {
  const Api api = queue.device->api;
  const auto& values = record.values;
  const uint64_t signal = record.is_part != 0 ? 0 : record.ticket;
  const auto add = [&](std::string_view name, std::initializer_list<uint64_t> columns) {
    write(&queue, api, record.form, {queue.track, time.start, time.end}, name, columns);
  };
  const auto memory = [this](uint64_t kind) -> uint64_t {
    return number(recording_.writer.intern(trace::memory_kind(kind)));
  };
  const auto groups = [&values](size_t i) {
    return values[i + 3] > 1 ? (values[i] + values[i + 3] - 1) / values[i + 3] : values[i];
  };
  const uint64_t id = record.correlation;
  switch (record.form) {
    case Work::submission:
      return add("Submission", {id, signal, record.awaited, values[0]});
    case Work::commands:
    case Work::secondary: {
      const std::string_view given = text_.empty() && api == Api::opengl ? queue.labels.innermost() : text_;
      return add(given.empty() ? name_by_counts(values) : std::string(given),
                 {id, signal, record.awaited, values[0], values[1], values[2]});
    }
    case Work::kernel:
      return add(text_, {id, signal, record.awaited, groups(0), groups(1), groups(2), values[3], values[4],
                         values[5], values[0], values[1], values[2]});
    case Work::copy:
      return add(text_, {id, signal, record.awaited, values[0], memory(values[1]), memory(values[2])});
    case Work::fill:
      return add(text_, {id, signal, record.awaited, values[0]});
    default:
      return add(text_, {id, signal, record.awaited});
  }
}

void PortableProcess::take(const Work& record) {
  Queue* queue = find_queue(record.queue);
  if (queue == nullptr || record.form > Work::marker) return;
  if (record.is_part != 0) {
    if (!queue->placement || queue->ticket != record.ticket) return;
    const Nanos start = queue->placement->at(record.start);
    return write_work(*queue, record, {start, std::max(start, queue->placement->at(record.end))});
  }
  place_whole(*queue, record);
  if (queue->placement) return write_work(*queue, record, queue->placement->time);
  // It still passes on what it waited for, to what waits for it.
  const Nanos launch = nanos(record.launched);
  write(queue, queue->device->api, untimed_signal, {queue->track, launch, launch}, "Signal",
        {record.correlation, record.ticket, 0});
  if (record.awaited != 0) {
    take(portable::Wait{record.queue, 0, record.launched, record.correlation, record.awaited});
  }
}

void PortableProcess::take(const portable::Mark& record) {
  Queue* queue = find_queue(record.queue);
  if (queue == nullptr || !is_api(record.api)) return;
  const bool is_in_timed_work = queue->placement && queue->ticket == record.ticket;
  const bool has_time = record.timing == portable::Mark::timed && is_in_timed_work;
  if (!queue->labels.add(record, text_,
                         has_time ? std::optional(queue->placement->at(record.time)) : std::nullopt) &&
      is_in_timed_work) {
    count(record.api, Reason::label);
  }
}

void PortableProcess::take(const portable::Wait& record) {
  const Queue* queue = find_queue(record.queue);
  const Api api = queue != nullptr ? queue->device->api : static_cast<Api>(record.api);
  if (!is_api(api) || (queue == nullptr && record.tid == 0)) return;
  const Nanos time = queue != nullptr && queue->placement ? queue->placement->time.start : nanos(record.time);
  // With CUPTI's numbers.
  write(queue, api, further_wait,
        {queue != nullptr ? queue->track : threads_.track_of(record.tid), time, time},
        trace::synchronization_kind(queue != nullptr ? 2 : 1), {record.correlation, record.ticket, 0});
}

void PortableProcess::take(const portable::Present& record) {
  if (!is_api(record.api)) return;
  if (surfaces_.size() == max_surfaces) surfaces_.clear();
  const Nanos time = nanos(record.time);
  const auto [found, is_new] = surfaces_.try_emplace(record.surface, Surface{surface_count_ + 1, 0, time});
  Surface& surface = found->second;
  if (is_new) return void(++surface_count_);
  const Nanos start = std::min(std::exchange(surface.last_present, time), time);
  write(nullptr, record.api, frame, {threads_.process(), start, time}, "Frame",
        {++surface.frames, surface.number, number(threads_.track_of(record.tid)), record.correlation});
}

void PortableProcess::take(const portable::Allocation& record) {
  const auto found = by_number_.find(record.device);
  if (found == by_number_.end()) return;
  Device& device = *found->second;
  if (device.all_queues == trace::TrackId::none) {
    device.all_queues = add_queue_track(device, record.device, std::nullopt, "Memory");
  }
  write(nullptr, device.api, allocation, {device.all_queues, nanos(record.time), nanos(record.time)},
        record.is_release != 0 ? trace::release_name : trace::allocation_name,
        {record.correlation, record.handle, record.bytes,
         number(recording_.writer.intern(trace::memory_kind(record.memory))), 0});
}

void PortableProcess::count(Api api, Reason reason, uint64_t how_many) {
  if (!is_api(api) || reason >= Reason::count) return;
  const Nanos now = recording_.clock.last_sync();
  const auto [found, is_new] = untimed_.try_emplace({api, reason});
  trace::Diagnostic& tally = found->second;
  if (is_new) {
    tally = describe(api, reason);
    tally.count = 0;
    tally.track = threads_.process();
    tally.time = {now, now};
  }
  tally.count += how_many;
  tally.time.end = now;
}

uint64_t PortableProcess::missing(const wire::ProcessMemory& memory, uint32_t api) const {
  return is_caught_up_[api] ? 0 : static_cast<uint64_t>(std::max<int64_t>(memory.in_flight[api], 0));
}

void PortableProcess::await_results() { awaited_until_ = recording_.clock.now(); }

bool PortableProcess::awaits_results(const wire::ProcessMemory& memory) const {
  if (awaited_until_ == trace::time_limit || recording_.clock.now() > awaited_until_ + patience_at_end) {
    return false;
  }
  for (uint32_t api = 0; api < portable::api_count; ++api) {
    if (missing(memory, api) > 0) return true;
  }
  return false;
}

void PortableProcess::checkpoint() {
  for (const auto& [key, tally] : std::exchange(untimed_, {})) {
    if (key.second == Reason::in_flight || !recording_.capture.overlapping(tally.time).empty()) {
      recording_.report(tally);
    }
  }
}

void PortableProcess::finish(const wire::ProcessMemory& memory) {
  for (uint32_t api = 0; api < portable::api_count; ++api) {
    if (const uint64_t left = missing(memory, api)) count(Api{api}, Reason::in_flight, left);
  }
  for (auto& [number, queue] : std::exchange(queues_, {})) end_queue(queue);
  for (const auto& [number, device] : std::exchange(by_number_, {})) end_device(*device);
  checkpoint();
}

}  // namespace timeloom::record
