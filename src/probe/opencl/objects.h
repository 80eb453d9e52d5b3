// Hooks for the functions that make queues, events and memory, and for those that would give us away.
#pragma once

#include "probe/opencl/queues.h"

namespace timeloom::opencl {

// For an event that the program has got. `is_held` if we have a reference too.
void note_event(cl_event event, uint64_t ticket, bool is_held);
void let_go_of_event(cl_event event, uint64_t ticket);
uint64_t ticket_of(cl_event event);
void note_memory(const Call& call, cl_context context, cl_mem memory);

cl_command_queue create_queue(Call& call, cl_context context, cl_device_id device,
                              cl_command_queue_properties properties, cl_int* error);
cl_command_queue create_queue_with(Call& call, cl_context context, cl_device_id device,
                                   const cl_queue_properties* properties, cl_int* error);
cl_int get_queue_info(Call& call, cl_command_queue queue, cl_command_queue_info name, size_t size,
                      void* value, size_t* size_needed);
cl_int finish_queue(Call& call, cl_command_queue queue);

cl_event create_user_event(Call& call, cl_context context, cl_int* error);
cl_int set_user_event(Call& call, cl_event event, cl_int status);
cl_int retain_event(Call& call, cl_event event);
cl_int release_event(Call& call, cl_event event);
cl_int wait_for_events(Call& call, cl_uint count, const cl_event* awaited);
cl_int get_event_info(Call& call, cl_event event, cl_event_info name, size_t size, void* value,
                      size_t* size_needed);
cl_int get_event_times(Call& call, cl_event event, cl_profiling_info name, size_t size, void* value,
                       size_t* size_needed);

}  // namespace timeloom::opencl
