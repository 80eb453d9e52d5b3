// Copies a thread's stack into its ring, with its Python frames, for the recorder to unwind.
//
// A stack never waits for room, and leaves half of the ring to events. All of it is safe in a signal handler.
#pragma once

#include "probe/core/lane.h"
#include "wire/cpu.h"

namespace timeloom::probe {

// Once for each program, while no other thread can unload a library.
void prepare_stacks();

// Of the caller, for a call that has just ended.
void write_call_stack(Lane& lane, wire::Head call, wire::Ticks start, wire::Ticks end, uint64_t value);

// True for a random share of a thread's calls, which shrinks as they come faster than 200 a second.
bool is_in_bounded_sample();

// False if no more samples are wanted.
TIMELOOM_SHARED bool write_sample(const wire::cpu::Registers& registers, uint64_t cpu_ns);

}  // namespace timeloom::probe
