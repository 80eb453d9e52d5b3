// The recorder's code for one CPU: which registers the kernel gives, and where they go among ours.
#pragma once

#include <sys/types.h>

#include <span>

#include "wire/cpu.h"

namespace timeloom::record {

// For perf_event_attr::sample_regs_user.
uint64_t sampled_register_mask();
// The place of each, in the kernel's order.
std::span<const uint8_t> sampled_register_places();

// These two are for a thread in a stop of ptrace. The registers are all 0 if it has gone.
wire::cpu::Registers registers_of_stopped(pid_t tid);
// A few calls, such as epoll_wait, fail with EINTR after any stop. This has the kernel make them again.
void restart_interrupted_call(pid_t tid);

}  // namespace timeloom::record
