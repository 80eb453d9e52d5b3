#include "record/cpu/counters.h"

#include <perfmon/pfmlib.h>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "record/cpu/perf_events.h"

namespace timeloom::record {
namespace {

using wire::cpu::Counter;

// The argument for PFM_OS_PERF_EVENT. libpfm4's header for it clashes with the kernel's.
struct Encoding {
  perf_event_attr* request;
  char** name = nullptr;
  size_t size = sizeof(Encoding);
  int index = 0;
  int cpu = 0;
  int flags = 0;
  int unused = 0;
};

struct Known {
  std::string name;
  std::string description;
};

bool start_library() {
  static const bool is_started = pfm_initialize() == PFM_SUCCESS;
  return is_started;
}

// Those of the kernel, and of the cores of this machine.
std::vector<Known> known_counters() {
  std::vector<Known> all;
  for (int unit = 0; start_library() && unit < PFM_PMU_MAX; ++unit) {
    pfm_pmu_info_t info{.size = sizeof info};
    if (pfm_get_pmu_info(static_cast<pfm_pmu_t>(unit), &info) != PFM_SUCCESS || info.is_present == 0 ||
        info.type == PFM_PMU_TYPE_UNCORE) {
      continue;
    }
    for (int index = info.first_event; index != -1; index = pfm_get_event_next(index)) {
      pfm_event_info_t event{.size = sizeof event};
      if (pfm_get_event_info(index, PFM_OS_NONE, &event) != PFM_SUCCESS) continue;
      const std::string name = lower_case(event.name);
      // Each of these has a short name too. Those with a colon are tracepoints.
      if (!name.starts_with("perf_count_") && name.find(':') == std::string::npos) {
        all.push_back({name, event.desc});
      }
    }
  }
  return all;
}

perf_event_attr request_for(const Counter& counter) {
  perf_event_attr request{.type = counter.type, .size = sizeof request, .config = counter.config};
  request.config1 = counter.config1;
  request.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  request.exclude_kernel = request.exclude_hv = counter.excludes_kernel != 0 ? 1 : 0;
  request.disabled = 1;
  return request;
}

int encode(const std::string& name, Counter& counter) {
  perf_event_attr request{.size = sizeof request};
  Encoding encoding = {&request};
  if (!start_library()) return PFM_ERR_NOINIT;
  const int result =
      pfm_get_os_event_encoding(name.c_str(), PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &encoding);
  counter = {request.type, static_cast<uint32_t>(request.exclude_kernel), request.config, request.config1};
  return result;
}

// Returns why it cannot be counted, or "". It leaves the kernel out if it must.
std::string try_counter(Counter& counter) {
  if (open_event(request_for(counter), 0, -1)) return "";
  if (errno == EACCES && std::exchange(counter.excludes_kernel, 1) == 0 &&
      open_event(request_for(counter), 0, -1)) {
    const bool is_only_in_kernel =
        counter.type == PERF_TYPE_SOFTWARE &&
        (counter.config == PERF_COUNT_SW_CONTEXT_SWITCHES || counter.config == PERF_COUNT_SW_CPU_MIGRATIONS);
    return is_only_in_kernel
               ? text("it happens in the kernel, and {}, where it must be 1 or less", paranoid_setting())
               : "";
  }
  const int error = errno;
  const bool lacks_it =
      counter.type != PERF_TYPE_SOFTWARE && (error == ENOENT || error == EOPNOTSUPP || error == EINVAL);
  return lacks_it ? "this CPU, or this virtual machine, does not count it. `timeloom status --counters` "
                    "lists those that work"
                  : why_refused(error);
}

// False if it is unavailable.
bool resolve(NamedCounter& counter, CpuOptions& options) {
  const int result = encode(counter.name, counter.event);
  if (result == PFM_ERR_NOTFOUND) {
    std::vector<std::string> names;
    for (const Known& known : known_counters()) names.push_back(known.name);
    throw wrong_call(text(
        "the CPU has no counter \"{}\". The nearest names are {}. `timeloom status --counters` lists them.",
        counter.name, join(nearest_words(counter.name, names, 3), ", ")));
  }
  if (result != PFM_SUCCESS) {
    throw wrong_call(
        text("the counter \"{}\" cannot be used: {}. Write it as libpfm4 does: NAME or NAME:MASK.",
             counter.name, pfm_strerror(result)));
  }
  const std::string failure = try_counter(counter.event);
  if (!failure.empty()) options.unavailable_counters.emplace_back(counter.name, failure);
  return failure.empty();
}

}  // namespace

void resolve_cpu_counters(CpuOptions& options) {
  for (NamedCounter& counter : std::exchange(options.counters, {})) {
    if (resolve(counter, options)) options.counters.push_back(counter);
  }
  if (options.trigger && !resolve(*options.trigger, options)) options.trigger.reset();
}

std::string describe_cpu_counters() {
  std::string out;
  for (const Known& known : known_counters()) {
    Counter counter;
    const int result = encode(known.name, counter);
    const bool needs_mask = result == PFM_ERR_UMASK && has_hardware_counters();
    if (!needs_mask && (result != PFM_SUCCESS || !try_counter(counter).empty())) continue;
    const bool is_alias = known.description.starts_with("PERF_COUNT_");
    out += printable(trim(text("{:<40} {}", known.name + (needs_mask ? ":MASK" : ""),
                               is_alias ? "" : known.description)))
               .insert(0, "  ") +
           "\n";
  }
  Counter simplest = {PERF_TYPE_SOFTWARE};
  if (out.empty()) out = text("  None: {}.\n", try_counter(simplest));
  return "CPU: with --cpu-counters and --sampling-trigger\n" + out;
}

bool has_hardware_counters() {
  Counter instructions = {PERF_TYPE_HARDWARE, 1, PERF_COUNT_HW_INSTRUCTIONS};
  return try_counter(instructions).empty();
}

Fd open_job_counter(const Counter& counter, pid_t pid) {
  perf_event_attr request = request_for(counter);
  request.inherit = request.enable_on_exec = 1;
  return open_event(request, pid, -1);
}

std::optional<double> count_between(const wire::cpu::CounterReading& before,
                                    const wire::cpu::CounterReading& after) {
  enum : uint8_t { value, enabled, running };
  const auto step = [&](size_t part) {
    return static_cast<double>(after[part]) - static_cast<double>(before[part]);
  };
  if (after[enabled] == 0 || step(value) < 0 || step(running) < 0) return std::nullopt;
  if (step(running) >= step(enabled)) return step(value);
  return step(running) > 0 ? std::optional(step(value) * step(enabled) / step(running)) : std::nullopt;
}

}  // namespace timeloom::record
