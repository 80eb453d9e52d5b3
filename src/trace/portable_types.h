// The event types of graphics and portable compute. docs/format.md lists them.
//
// Their work starts with three links: `correlation` to its call, `signal` to what waits for it, and `awaited`
// to the first thing that it waited for. Each further one is a synchronization_type() with the same
// correlation.
#pragma once

#include "trace/standard_types.h"

namespace timeloom::trace {

// Its columns are `correlation`, `result` and `object`, and then `more`.
Type object_call_type(std::string source, std::vector<std::string> roles, std::vector<Column> more);

Type submission_type(std::string source);
// A command buffer, or a run of OpenGL's commands. It has the role of a kernel.
Type commands_type(std::string source);
Type secondary_commands_type(std::string source);
Type queued_kernel_type(std::string source);
Type queued_copy_type(std::string source);
Type queued_fill_type(std::string source);
Type queued_marker_type(std::string source);

// A debug label, as the device ran it.
Type device_label_type(const Domain& domain, bool is_instant);
// From one present of a surface to its next, on the track of the process.
Type frame_type(std::string source);

// Whether the device times the ranges of this source itself.
bool has_device_labels(std::string_view source);

}  // namespace timeloom::trace
