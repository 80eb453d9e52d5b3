// The CPU's counters, and the kernel's software events, by the names that libpfm4 gives them.
#pragma once

#include "base/file.h"
#include "record/options.h"

namespace timeloom::record {

// Fills in the events of the options' counters and trigger. Throws Error for a name that is not known. One
// that cannot be counted here is moved to `unavailable_counters`.
void resolve_cpu_counters(CpuOptions& options);

// For `status --counters`.
std::string describe_cpu_counters();
bool has_hardware_counters();

// For a process that has not yet called exec, and all that it starts.
Fd open_job_counter(const wire::cpu::Counter& counter, pid_t pid);

// The count between two readings. Where counters took turns on the hardware, it is scaled up to the whole
// time. Nothing if it never had a turn.
std::optional<double> count_between(const wire::cpu::CounterReading& before,
                                    const wire::cpu::CounterReading& after);

}  // namespace timeloom::record
