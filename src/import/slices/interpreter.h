// Turns slices into the model's events: ranges, and the calls and GPU work that PyTorch's profiler and ROCm's
// tools write as slices.
#pragma once

#include "import/builder.h"
#include "import/gpu_names.h"
#include "import/slices/layouts.h"

namespace timeloom::import {

class Interpreter {
 public:
  enum class FlowEnd : uint8_t { start, step, finish };

  explicit Interpreter(Builder& builder) : builder_(builder), writer_(builder.writer()), kernels_(writer_) {}

  // PyTorch writes the categories of CUDA for every vendor.
  void set_gpu_source(const char* source) { gpu_source_ = source; }

  // Returns the track that it is on.
  trace::TrackId add(const Slice& slice);
  void add_flow(trace::TrackId track, trace::Nanos time, std::string_view category, std::string_view name,
                uint64_t id, FlowEnd end);
  void finish();

 private:
  // The call that records a device event, or a wait for that event, which knows its stream.
  struct Recording {
    uint64_t correlation;
    bool is_wait;
    trace::Nanos time;
    trace::TrackId queue;
    auto key() const { return std::pair(correlation, is_wait); }
  };

  std::string_view operator[](Known key) const { return known_[static_cast<size_t>(key)]; }
  std::optional<int64_t> integer(Known key) const;
  uint64_t natural(Known key) const { return static_cast<uint64_t>(integer(key).value_or(0)); }
  uint64_t text_id(std::string_view text) { return number(writer_.intern(text)); }

  const char* source_or(const char* otherwise) const;
  void sort_arguments(const Slice& slice);
  trace::StringId fields_of(const Slice& slice);
  template <class Make>
  void write(uint64_t variant, const Make& make_type, std::initializer_list<uint64_t> first);

  void add_range(const Slice& slice);
  void add_other();
  void add_call(const Slice& slice);
  void add_on_device(const Slice& slice);
  void add_kernel(const Slice& slice, const char* source);
  void add_synchronization(const char* source, QueueKey queue, std::optional<int64_t> owner);
  QueueKey queue_of(const Slice& slice);

  Builder& builder_;
  trace::Writer& writer_;
  KernelNames kernels_;
  Layouts layouts_;
  const char* gpu_source_ = nullptr;
  std::optional<int64_t> last_caller_;
  // The last one of each device.
  std::map<int64_t, int64_t> contexts_;
  Sorter<Recording> recordings_{size_t{8} << 20};
  std::map<std::pair<std::string, FlowEnd>, trace::TypeId> flow_types_;
  std::unordered_map<uint64_t, trace::StringId> fields_by_hash_;
  uint32_t fields_segment_ = 0;

  // Of the slice at hand.
  Layout* layout_ = nullptr;
  trace::Event event_;
  std::array<std::string_view, static_cast<size_t>(Known::count)> known_;
  std::vector<uint64_t> more_values_;
  std::vector<uint64_t> values_;
};

}  // namespace timeloom::import
