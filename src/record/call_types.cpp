#include "record/call_types.h"

#include "trace/portable_types.h"
#include "wire/portable.h"

namespace timeloom::record {
namespace {

using trace::Column;
using trace::ColumnKind;
using trace::LinkEnd;
using trace::os_call_type;
using trace::os_thread_wait_type;
namespace link_kind = trace::link_kind;
namespace role = trace::role;

trace::Type describe_portable(uint32_t type) {
  using enum wire::portable::CallForm;
  const char* source = wire::portable::sources[static_cast<size_t>(wire::portable::api_of(type))];
  switch (wire::portable::form_of(type)) {
    case wait:
      return trace::object_call_type(source, {role::wait},
                                     {link_column("awaited", link_kind::event, LinkEnd::effect)});
    case signal:
      return trace::object_call_type(source, {}, {link_column("signal", link_kind::event, LinkEnd::cause)});
    case build:
      return trace::object_call_type(source, {role::compilation}, {{"compiled"}});
    default:
      return trace::object_call_type(source, {}, {});
  }
}

}  // namespace

trace::Type describe(wire::CallType type) {
  if (wire::portable::is_portable(static_cast<uint32_t>(type))) {
    return describe_portable(static_cast<uint32_t>(type));
  }
  using enum wire::CallType;
  const Column error = {"error"};
  const Column result = {"result", ColumnKind::integer};
  const Column bytes = {"bytes", ColumnKind::natural, "B"};
  const Column awaited = link_column("address", link_kind::wake, LinkEnd::effect);
  const Column released = link_column("address", link_kind::wake, LinkEnd::cause);
  switch (type) {
    case os_io:
      return os_call_type("I/O", {role::io}, {{"fd", ColumnKind::integer}, bytes, error});
    case os_memory:
      return os_call_type("memory mapping", {}, {bytes, {"address"}, error});
    case os_wait:
      return os_call_type("wait", {role::wait}, {result, error});
    case os_lock:
      return os_thread_wait_type("lock", {role::lock}, {awaited, error});
    case os_sync_wait:
      return os_thread_wait_type("semaphore wait", {}, {awaited, error});
    case os_condition_wait:
      return os_thread_wait_type("condition wait", {},
                                 {awaited, error, link_column("mutex", link_kind::wake, LinkEnd::cause)});
    case os_barrier:
      // The last to arrive wakes the others.
      return os_thread_wait_type(
          "barrier", {}, {{.name = "address", .links = {released.links[0], awaited.links[0]}}, error});
    case os_release:
      return os_call_type("release", {}, {released, error});
    case os_thread_create:
      return os_call_type("thread creation", {},
                          {link_column("thread", link_kind::thread_start, LinkEnd::cause), error});
    case os_thread_join:
      return os_thread_wait_type("join", {},
                                 {link_column("thread", link_kind::thread_exit, LinkEnd::effect), error});
    case cuda_runtime_call:
    case cuda_runtime_wait:
      return trace::api_call_type("cuda", false, type == cuda_runtime_wait);
    case cuda_driver_call:
    case cuda_driver_wait:
      return trace::api_call_type("cuda", true, type == cuda_driver_wait);
    default:
      return os_call_type("call", {}, {result, error});
  }
}

}  // namespace timeloom::record
