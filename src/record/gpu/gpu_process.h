// Turns the device records of one process into events.
#pragma once

#include "record/gpu/graph_nodes.h"
#include "record/gpu/launches.h"
#include "record/gpu/queues.h"
#include "record/gpu/record_checks.h"
#include "trace/kernel_name.h"

namespace timeloom::record {

// What differs between the vendors whose probes write these records.
struct Vendor {
  const char* source;
  // The name of the span from which records are still to come.
  const char* held_back;
  // The message if they never do. The braces stand for that time.
  std::string_view lost;
};
extern const Vendor nvidia;

class GpuProcess {
 public:
  // The values of a type's columns.
  struct Made {
    trace::TypeId type;
    trace::StringId name;
    std::array<uint64_t, 15> values;
  };

  GpuProcess(const Vendor& vendor, Recording& recording, Devices& devices, trace::TrackId process,
             ProcessMemory& memory, Threads& threads, Annotations& annotations);

  // `words` are those after the head. False for a record that no probe writes.
  bool add(wire::Head head, const uint64_t* words, std::string_view text);

  // Whether a flush that began at this request or later has been seen, or there will be none.
  bool has_answered(uint32_t request) const { return !is_running_ || answered_ >= request; }

  bool holds_back(trace::Nanos before) const {
    return is_running_ && incomplete_from_ && *incomplete_from_ < before;
  }

  void checkpoint(trace::Nanos now);
  void finish(trace::Nanos end, bool by_exec);

  // For the records that only one vendor has.
  void add_on_queue(const wire::gpu::Work& work, uint64_t identity, const Made& made);
  Queues& queues() { return queues_; }
  Launches& launches() { return launches_; }
  const std::vector<trace::Column>& counters() const { return counters_; }

 private:
  using Interval = trace::Interval;

  struct Name {
    trace::KernelName text;
    bool is_collective = false;
    uint32_t segment = 0;
    std::array<trace::StringId, 3> ids{};
  };
  struct Types;

  void take(const wire::gpu::Session& record);
  void take(const wire::gpu::Trouble& record);
  void take(const wire::gpu::Progress& record);
  void take(const wire::gpu::KernelName& record);
  void take(const wire::gpu::ApiCall& record);
  void take(const wire::gpu::Kernel& record);
  void take(const wire::gpu::Copy& record);
  void take(const wire::gpu::Fill& record);
  void take(const wire::gpu::GraphLaunch& record);
  void take(const wire::gpu::Wait& record);
  void take(const wire::gpu::EventRecord& record);
  void take(const wire::gpu::PageFault& record);
  void take(const wire::gpu::Allocation& record);
  void take(const wire::gpu::PoolChange& record);
  void take(const wire::gpu::Overhead& record);
  void take(const wire::gpu::CounterNames& record);
  void take(const wire::gpu::KernelCounters& record);
  void take(const wire::gpu::ClockPair& record) { checks_.add(record); }
  void take(const wire::gpu::Device& record) { queues_.add(record, text_); }
  void take(const wire::gpu::Context& record) { queues_.add(record); }
  void take(const wire::gpu::Stream& record) { queues_.add(record); }
  void take(const wire::gpu::ResourceName& record) { queues_.add(record, text_); }
  void take(const wire::gpu::Node& record) { nodes_.add(record, text_); }

  // `make` gives a Made. For work it may be called later, in another segment.
  template <class Make>
  void add_work(const wire::gpu::Work& work, uint64_t identity, const Make& make);
  void check_launch(Interval time, std::optional<trace::Nanos> launch);
  const std::array<trace::StringId, 3>& ids_of(Name& name);
  uint64_t intern(std::string_view text) { return number(recording_.writer.intern(text)); }

  const Vendor& vendor_;
  Recording& recording_;
  Devices& devices_;
  trace::TrackId process_;
  Threads& threads_;
  Annotations& annotations_;
  std::shared_ptr<const Types> types_;
  Queues queues_;
  GraphNodes nodes_;
  RecordChecks checks_;
  Launches launches_;
  ClockCorrection correction_;
  std::vector<std::shared_ptr<Name>> names_;
  std::optional<trace::TypeId> counters_type_;
  std::vector<trace::Column> counters_;
  // Of the record that is being taken.
  std::string_view text_;

  // From when records are still to come. Nothing before the vendor has started, and after the last have come.
  std::optional<trace::Nanos> incomplete_from_;
  bool is_running_ = false;
  bool was_caught_up_ = false;
  uint32_t answered_ = 0;
};

}  // namespace timeloom::record
