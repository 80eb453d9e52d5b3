// What the probes of Vulkan, OpenGL, Direct3D 12 and OpenCL share in a process: ids, and one ring for
// records.
#pragma once

#include <optional>

#include "probe/core/calls.h"
#include "probe/core/gpu_ring.h"
#include "probe/portable/containers.h"
#include "wire/portable.h"

namespace timeloom::portable {

namespace record = wire::portable;
using record::Api;
using record::CallForm;
using record::Reason;

// For a correlation or a ticket. It is never 0.
TIMELOOM_SHARED uint64_t new_id();

// Null if there can be none. A forked child gets its own.
TIMELOOM_SHARED probe::GpuRing* ring();

template <class Record>
void write(const Record& record, std::string_view text = {}) {
  if (probe::GpuRing* to = ring()) probe::GpuWriter(*to).write(record, text.substr(0, wire::max_open_text));
}

// Both return the number that they give it.
TIMELOOM_SHARED uint32_t add_device(record::Device device, const char* model, const char* driver);
TIMELOOM_SHARED uint32_t add_queue(uint32_t device, const char* kind);

inline bool wants_times(Api api) {
  const uint32_t flag =
      api == Api::opengl ? wire::Settings::opengl_calls_only : wire::Settings::vulkan_calls_only;
  return api == Api::opencl || (probe::settings.flags & flag) == 0;
}

inline void count_untimed(Api api, Reason reason) {
  if (wants_times(api)) write(record::Untimed{api, reason});
}

inline uint32_t this_tid() { return probe::this_lane->start.tid; }

// For an exit, which may come from a signal handler that has interrupted us or the driver with a lock held.
inline bool is_in_call() {
  probe::Lane* lane = probe::this_lane;
  if (lane->state == probe::Lane::missing) return false;
  const wire::ThreadMemory& memory = lane->memory();
  return std::ranges::any_of(std::span(memory.calls).first(memory.call_count),
                             [](const wire::OpenCall& call) { return record::is_portable(call.head.aux()); });
}

// A call of the program's, while it lasts.
class Call {
 public:
  __attribute__((always_inline)) void begin(probe::CallSite& site, uint64_t correlation) {
    correlation_ = correlation;
    timed_.begin_quickly(site, correlation);
  }
  __attribute__((always_inline)) void end(int32_t result, const wire::Name* object = nullptr) {
    timed_.end_quickly(correlation_, outcome(result, object), value_);
  }
  // For the form `wait`, which may get a stack.
  void end_wait(int32_t result, const wire::Name* object = nullptr) {
    timed_.end({correlation_, outcome(result, object), value_});
  }

  uint64_t correlation() const { return correlation_; }
  wire::Ticks start() const { return timed_.start(); }

  // What wire::portable::CallForm says.
  void set_value(uint64_t value) { value_ = value; }
  void add_awaited(Api api, uint64_t ticket) {
    if (ticket == 0 || ticket == value_) return;
    if (value_ == 0) return set_value(ticket);
    write(record::Wait{0, this_tid(), probe::now(), correlation_, ticket, static_cast<uint64_t>(api)});
  }
  // A frame ends with this call.
  void presented(Api api, uint64_t surface) const {
    write(record::Present{api, this_tid(), probe::now(), surface, correlation_});
  }

 private:
  static uint64_t outcome(int32_t result, const wire::Name* object) {
    return static_cast<uint32_t>(result) | (object != nullptr ? static_cast<uint64_t>(object->id) << 32 : 0);
  }

  probe::TimedCall timed_;
  uint64_t correlation_ = 0;
  uint64_t value_ = 0;
};

// A whole, with all that it waited for.
TIMELOOM_SHARED void write_work(record::Work work, std::string_view name, std::span<const uint64_t> awaited);

}  // namespace timeloom::portable
