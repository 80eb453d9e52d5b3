// The OpenCL layer switches profiling on for each queue and takes an event for each command. It hides both
// from the program (objects.h), and asks for the times in later calls.
#pragma once

#include <CL/cl_layer.h>

#include "probe/portable/late_results.h"

namespace timeloom::opencl {

using portable::Api;
using portable::Call;
using portable::HandleMap;
using portable::List;
using portable::Reason;
namespace record = wire::portable;

// The next layer's functions.
extern cl_icd_dispatch next;

// Value{} if the driver does not say.
template <class Value, class Get, class Object>
Value info_of(Get get, Object object, cl_uint name) {
  Value value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression, bugprone-multi-level-implicit-pointer-conversion): of a handle
  return get(object, name, sizeof(Value), &value, nullptr) == CL_SUCCESS ? value : Value{};
}

struct Command : portable::Launched {
  // We hold a reference to it.
  cl_event event;
  // Its call returned then.
  wire::Ticks returned;
  record::Work work;
  // Most names fit, and take no allocation.
  std::array<char, 64> short_name;
  List<char> long_name;
  List<uint64_t> awaited;
  bool is_shared;  // the program has the event too

  std::string_view name() const {
    return long_name.empty() ? short_name.data() : portable::view_of(long_name);
  }
  void set_name(std::string_view given) {
    given.size() < short_name.size() ? void(std::ranges::copy(given, short_name.begin()))
                                     : void(long_name.append(given));
  }
};

// These are reused and never freed, so that any thread may look through them.
struct Queue {
  enum State : uint8_t { open, released, free, opening };

  Queue* older = nullptr;
  std::atomic<State> state = opening;
  // The program's references.
  std::atomic<int> references = 0;
  uint32_t number = 0;
  uint32_t device = 0;
  bool is_in_order = true;
  std::atomic<uint64_t> last_ticket = 0;
  std::atomic<uint32_t> looks = 0;
  uint64_t last_reading = 0;
  portable::Backlog<Command> backlog{Api::opencl};
};

uint32_t number_of_device(cl_device_id device);

// Null if there is no memory.
Queue* open_queue(cl_command_queue handle);
// It opens one that an extension has made.
Queue* find_queue(cl_command_queue handle);
void retain_queue(cl_command_queue handle);
void release_queue(cl_command_queue handle);

// Writes the commands that are over, and lets go of their events.
void collect(Queue& queue);
void collect_all();

}  // namespace timeloom::opencl
