// Turns one process's records of Vulkan, OpenGL, Direct3D 12 and OpenCL into events.
#pragma once

#include "record/gpu/devices.h"
#include "record/portable/device_clock.h"
#include "record/portable/queue_labels.h"
#include "record/threads.h"
#include "wire/shared.h"

namespace timeloom::record {

class PortableProcess {
 public:
  PortableProcess(Recording& recording, Devices& devices, Threads& threads)
      : recording_(recording), devices_(devices), threads_(threads) {}

  // `words` are those after the head. False for a record that no probe writes.
  bool add(wire::Head head, const uint64_t* words, std::string_view text);

  // The recording ends while the process runs on, whose later calls may still bring results.
  void await_results();
  bool awaits_results(const wire::ProcessMemory& memory) const;

  void checkpoint();
  void finish(const wire::ProcessMemory& memory);

 private:
  using Api = wire::portable::Api;
  using Work = wire::portable::Work;

  struct Device {
    Api api;
    trace::TrackId track;
    int64_t index;
    DeviceClock clock;
    bool has_work = false;
    // For its allocations.
    trace::TrackId all_queues = trace::TrackId::none;
  };
  struct Queue {
    std::shared_ptr<Device> device;
    trace::TrackId track;
    QueueLabels labels;
    // Of its last whole.
    uint64_t ticket = 0;
    std::optional<DeviceClock::Placement> placement;
    std::optional<DeviceClock::Placement> last_timed;
    bool is_kept = false;
  };
  struct Surface {
    uint64_t number;
    uint64_t frames;
    trace::Nanos last_present;
  };
  // Beyond the forms of work.
  enum OtherType : uint8_t { untimed_signal = Work::marker + 1, further_wait, allocation, frame, type_count };

  void take(const wire::portable::Device& record);
  void take(const wire::portable::Reading& record);
  void take(const wire::portable::Queue& record);
  void take(const wire::portable::QueueName& record);
  void take(const wire::portable::Gone& record);
  void take(const Work& record);
  void take(const wire::portable::Mark& record);
  void take(const wire::portable::Wait& record);
  void take(const wire::portable::Present& record);
  void take(const wire::portable::Allocation& record);
  void take(const wire::portable::Untimed& record) { count(record.api, record.reason); }

  Queue* find_queue(uint64_t number);
  trace::TrackId add_queue_track(const Device& device, uint32_t context, std::optional<uint32_t> stream,
                                 std::string name);
  void place_whole(Queue& queue, const Work& record);
  void write_work(Queue& queue, const Work& record, trace::Interval time);
  void write(const Queue* queue, Api api, uint8_t kind, trace::Event event, std::string_view name,
             std::initializer_list<uint64_t> values);
  void end_queue(Queue& queue);
  void end_device(const Device& device);
  void count(Api api, wire::portable::Reason reason, uint64_t how_many = 1);
  uint64_t missing(const wire::ProcessMemory& memory, uint32_t api) const;
  trace::Nanos nanos(wire::Ticks ticks) const { return recording_.clock.to_nanos(ticks); }

  Recording& recording_;
  Devices& devices_;
  Threads& threads_;
  // Of the record that is being taken.
  std::string_view text_;
  std::unordered_map<uint64_t, std::shared_ptr<Device>> by_number_;
  std::unordered_map<uint64_t, Queue> queues_;
  std::map<uint64_t, Surface> surfaces_;
  uint64_t surface_count_ = 0;
  trace::Nanos awaited_until_ = trace::time_limit;
  // By API: work that was launched after that has come, so what is in flight is not ours.
  std::array<bool, wire::portable::api_count> is_caught_up_{};
  std::array<std::array<std::optional<trace::TypeId>, type_count>, wire::portable::api_count> types_;
  std::map<std::pair<Api, wire::portable::Reason>, trace::Diagnostic> untimed_;
};

}  // namespace timeloom::record
