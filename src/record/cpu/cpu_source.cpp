#include "record/cpu/cpu_source.h"

#include <sys/utsname.h>

#include "base/format.h"
#include "base/text.h"
#include "record/call_types.h"
#include "record/cpu/collector.h"
#include "record/proc.h"
#include "trace/standard_types.h"
#include "trace/waiting_stack.h"

namespace timeloom::record {
namespace {

using Scope = CpuOptions::Scope;
using trace::Nanos;
using trace::number;

// A program with no probe is found within this time.
constexpr Nanos longest_unplaced = 2'000'000'000;
constexpr size_t most_bytes_waiting = size_t{64} << 20;

bool timers_can_interrupt_waits() {
  utsname system{};
  uname(&system);
  const std::vector<std::string_view> parts = split(system.release, '.');
  const auto part = [&](size_t i) { return i < parts.size() ? parse_integer(parts[i]).value_or(0) : 0; };
  return std::pair(part(0), part(1)) < std::pair<int64_t, int64_t>(5, 9);
}

}  // namespace

struct CpuSource::Workers {
  Namer namer;
  std::unique_ptr<Collector> collector;
  std::vector<Collector::Job> jobs;
};

CpuSource::CpuSource(Recording& recording, Census& census)
    : recording_(recording),
      census_(census),
      events_(std::make_unique<PerfEvents>()),
      timer_type_(recording.writer.declare(trace::sample_type("ns", "timer"))),
      state_type_(recording.writer.declare(trace::thread_state_type())) {}

CpuSource::~CpuSource() = default;

bool CpuSource::wants_perf() const {
  return recording_.options.cpu.samples_by_perf() || recording_.options.cpu.switches != Scope::none;
}

bool CpuSource::open(pid_t primary, bool starts_at_exec) {
  return adopt(wants_perf() ? open_perf_events(recording_.options.cpu, {primary}, starts_at_exec)
                            : PerfEvents());
}

// A thread that starts meanwhile may or may not have inherited events, and a second set would count it twice.
bool CpuSource::open_for_running() {
  constexpr int most_tries = 5;
  const auto list_threads = [this] {
    std::vector<pid_t> tids;
    for (const pid_t pid : census_.living()) std::ranges::move(threads_of(pid), std::back_inserter(tids));
    std::ranges::sort(tids);
    return tids;
  };
  PerfEvents events;
  for (int tries = 0; wants_perf() && tries < most_tries; ++tries) {
    const std::vector<pid_t> tids = list_threads();
    events = {};
    events = open_perf_events(recording_.options.cpu, tids, false);
    if (events.rings.empty() || std::ranges::includes(tids, list_threads())) break;
  }
  return adopt(std::move(events));
}

bool CpuSource::adopt(PerfEvents events) {
  const CpuOptions& options = recording_.options.cpu;
  const bool has_perf = !events.rings.empty();
  refusal_ = events.failure;
  is_system_wide_ = events.is_system_wide && has_perf;
  samples_by_ptrace_ = !recording_.options.pids.empty() && options.sample != Scope::none &&
                       (!has_perf || !options.samples_by_perf());
  sample_type_ = recording_.writer.declare(
      samples_by_ptrace_ ? trace::sample_type("ns", "ptrace")
                         : trace::sample_type(options.trigger ? options.trigger->name : "ns",
                                              events.has_kernel ? "perf" : trace::method_without_kernel));
  *events_ = std::move(events);
  if (!is_system_wide_ && (options.sample == Scope::system_wide || options.switches == Scope::system_wide)) {
    recording_.report_now(
        {"not_system_wide",
         text("Only the program's own processes are recorded. The whole system takes perf events with "
              "CAP_PERFMON, or a kernel.perf_event_paranoid of 0 or less, and here {}.",
              paranoid_setting()),
         "cpu"});
  }
  return has_perf;
}

void CpuSource::start(pid_t primary, const FlightOptions& flight) {
  const CpuOptions& options = recording_.options.cpu;
  if (!wants_perf() && !options.wants_stacks()) return;
  // A summary's file must not grow with time, and a flight recorder forgets the stack from before.
  constexpr Nanos second = 1'000'000'000;
  Nanos repeat = flight.is_on() ? std::clamp(flight.time / 2, 2 * second, 60 * second) : 60 * second;
  if (recording_.summary || !options.wants_stacks()) repeat = 0;
  const Collector::Plan plan = {primary != 0 ? std::vector{primary} : census_.living(), primary == 0,
                                samples_by_ptrace_, repeat};
  try {
    workers_.reset(new Workers{{options, locations_}});  // NOLINT(modernize-make-unique): a Namer cannot move
    if (primary == 0) events_->set_enabled(true);
    workers_->collector =
        std::make_unique<Collector>(recording_, *events_, plan, locations_, workers_->namer);
  } catch (const std::system_error& failure) {
    workers_.reset();
    events_->set_enabled(false);
    recording_.report_now(stacks_failed(failure));
  }
}

void CpuSource::add_settings(wire::Settings& settings, bool has_perf) const {
  using wire::Settings;
  const CpuOptions& options = recording_.options.cpu;
  for (size_t kind = 0; kind < options.stack_thresholds.size(); ++kind) {
    if (const std::optional<Nanos> threshold = options.stack_thresholds[kind]) {
      settings.stack_thresholds[kind] = recording_.clock.ticks_in(*threshold);
    }
  }
  const bool has_timers = options.sample != Scope::none && (!has_perf || !options.samples_by_perf());
  if (has_timers) settings.timer_period_ns = options.period_ns();
  for (const NamedCounter& counter : options.counters) {
    settings.counters.at(settings.counter_count++) = counter.event;
  }
  for (const auto& [is_set, flag] :
       {std::pair(options.python && options.backtrace != CpuOptions::Backtrace::none,
                  Settings::python_stacks),
        {!has_perf, Settings::report_maps},
        {!has_perf && options.switches != Scope::none, Settings::report_thread_times},
        {recording_.options.metrics_frequency > 0, Settings::report_usage},
        {options.range_metrics || !options.counters.empty(), Settings::range_metrics},
        {settings.threshold_of(wire::StackOn::os_call) != wire::no_stack, Settings::stacks_of_releases},
        {options.samples_short_waits, Settings::stacks_of_short_waits},
        {has_timers && timers_can_interrupt_waits(), Settings::hold_timer_in_waits}}) {
    if (is_set) settings.flags |= flag;
  }
}

void CpuSource::add_stack(pid_t pid, const std::shared_ptr<Thread>& thread, std::string words,
                          std::string name) {
  const auto record = load<wire::cpu::Stack>(words.data());
  const trace::Interval time = {recording_.clock.to_nanos(record.start),
                                recording_.clock.to_nanos(record.end)};
  if (!workers_ || !workers_->collector || recording_.capture.overlapping(time).empty()) return;
  if (workers_->collector->bytes_waiting() > most_bytes_waiting) return void(++stacks_dropped_);
  asked_.push_back({thread, record, std::move(name)});
  workers_->jobs.push_back({pid, time.end, false, std::move(words)});
}

void CpuSource::add_maps(pid_t pid, Nanos time, std::string maps) {
  if (workers_) workers_->jobs.push_back({pid, time, true, std::move(maps)});
}

void CpuSource::fetch() {
  if (!workers_) return;
  for (Observations& more : workers_->namer.take()) fetched_.push_back(std::move(more));
}

void CpuSource::look(bool ends_states) {
  if (!workers_ || !workers_->collector) return;
  workers_->collector->set_living(census_.living());
  workers_->collector->ask_for(ends_states ? Collector::stacks_and_states : Collector::waiting_stacks);
}

std::function<void()> CpuSource::begin_stop() {
  if (!workers_ || !workers_->collector) return [] {};
  events_->set_enabled(false);
  workers_->collector->hand_in(std::exchange(workers_->jobs, {}));
  return [collector = std::shared_ptr(std::move(workers_->collector)), &namer = workers_->namer]() mutable {
    collector.reset();
    namer.finish();
  };
}

void CpuSource::end_stop() {
  fetch();
  write(true);
  report_rate();
  workers_.reset();
  asked_.clear();
  unplaced_ = {};
  timer_samples_ = timer_cpu_ns_ = 0;
}

Nanos CpuSource::written_until() const {
  if (!workers_) return trace::time_limit;
  const Nanos sample = unplaced_.samples.empty() ? until_ : unplaced_.samples[0].time;
  return std::min({until_, sample, unplaced_.spans.empty() ? until_ : unplaced_.spans[0].time.end});
}

void CpuSource::write(bool is_last) {
  if (workers_ && workers_->collector) {
    workers_->collector->hand_in(std::exchange(workers_->jobs, {}));
    if (until_ >= next_census_) {
      next_census_ = until_ + 250'000'000;
      workers_->collector->set_living(census_.living());
    }
  }
  if (is_last || until_ >= next_retry_) {
    next_retry_ = until_ + 20'000'000;
    fetched_.push_front(std::exchange(unplaced_, {}));
    std::erase_if(strangers_, [this](const auto& entry) {
      if (!process_exists(entry.first)) census_.end(entry.first, entry.second, recording_.clock.now());
      return !process_exists(entry.first);
    });
    if (names_.size() > 4096) {
      std::erase_if(names_, [](const auto& entry) { return !process_exists(entry.first); });
    }
  }
  for (; !fetched_.empty(); fetched_.pop_front()) {
    Observations& next = fetched_.front();
    until_ = std::max(until_, next.until);
    for (auto& [pid, name] : next.names) names_[pid] = std::move(name);
    for (Sample& sample : next.samples) {
      if (!write_sample(sample, is_last)) unplaced_.samples.push_back(std::move(sample));
    }
    for (const ThreadSpan& span : next.spans) {
      if (!write_span(span, is_last)) unplaced_.spans.push_back(span);
    }
    for (size_t i = 0; i < next.answers.size() && !asked_.empty(); ++i, asked_.pop_front()) {
      write_answer(asked_.front(), next.answers[i]);
    }
    if (stacks_dropped_ > 0) next.report(samples_lost(), until_, std::exchange(stacks_dropped_, 0));
    for (const trace::Diagnostic& diagnostic : next.diagnostics) {
      const bool is_passing = diagnostic.text() != diagnostic.message;
      if (!is_passing || !recording_.capture.overlapping(diagnostic.time).empty()) {
        recording_.report(diagnostic);
      }
    }
  }
}

trace::StackId CpuSource::intern(const std::vector<StackFrame>& stack) {
  trace::Writer& writer = recording_.writer;
  if (std::exchange(segment_, writer.segment()) != segment_) stack_ids_.clear();
  trace::StackId id = trace::StackId::none;
  for (size_t place = stack.size(); place-- > 0;) {
    const Location& at = *stack[place].location;
    const uint32_t flags = at.flags | (stack[place].is_inferred ? trace::Frame::inferred : 0);
    const auto [known, is_new] = stack_ids_.try_emplace({uint64_t{flags} << 32 | number(id), &at});
    if (is_new) {
      known->second = writer.intern(trace::Frame{id, writer.intern(at.function), writer.intern(at.module),
                                                 writer.intern(at.file), at.line, at.address, flags});
    }
    id = known->second;
  }
  return id;
}

void CpuSource::note_gil(const Thread& thread, uint64_t address) {
  trace::Writer& writer = recording_.writer;
  if (address == 0 || writer.track(thread.process()).attributes.integer("gil")) return;
  writer.edit_track(thread.process())
      .attributes.set("gil", static_cast<int64_t>(address))
      .set("gil_size", static_cast<int64_t>(wire::python::gil_size));
}

void CpuSource::write_sample(Thread& thread, const Sample& sample, trace::TypeId type) {
  if (sample.stack.empty() || recording_.capture.overlapping({sample.time, sample.time}).empty()) return;
  note_gil(thread, sample.gil.address);
  if (sample.is_waiting) {
    trace::Writer& writer = recording_.writer;
    return writer.add(writer.declare(trace::waiting_stack_type()),
                      {thread.track(), sample.time, sample.time, writer.intern("waiting")},
                      {number(intern(sample.stack))});
  }
  const std::array<uint64_t, 4> values = {number(intern(sample.stack)), sample.cpu, sample.weight,
                                          sample.gil.is_held};
  recording_.add(type, {thread.track(), sample.time, sample.time}, values.data());
}

void CpuSource::write_answer(const Asked& asked, const std::vector<StackFrame>& stack) {
  const wire::cpu::Stack& record = asked.record;
  const Nanos start = recording_.clock.to_nanos(record.start);
  if (record.call.bits == 0) {
    ++timer_samples_;
    timer_cpu_ns_ += record.value;
    return write_sample(*asked.thread,
                        {{}, start, record.cpu, record.value, stack, {record.gil, record.holds_gil != 0}},
                        timer_type_);
  }
  if (stack.empty()) return;
  note_gil(*asked.thread, record.gil);
  const std::array<uint64_t, 2> values = {record.value, number(intern(stack))};
  const auto [type, is_new] = call_types_.try_emplace(record.call.aux());
  if (is_new) {
    type->second =
        recording_.writer.declare(call_stack_type(describe(static_cast<wire::CallType>(record.call.aux()))));
  }
  recording_.add(type->second,
                 {asked.thread->track(), start, std::max(start, recording_.clock.to_nanos(record.end)),
                  recording_.writer.intern(asked.name)},
                 values.data());
}

// A process that never reports in, and that the search for those has missed too, gets a track here.
Census::Program* CpuSource::place(const Who& who, Nanos time, bool needs_track, bool is_last) {
  Census::Program* program = census_.find(who, time);
  const bool may_come = !is_last && until_ - time < longest_unplaced && (who.since || !is_system_wide_);
  if (program != nullptr || may_come || !needs_track) return program;
  // A program may take long to load.
  if (!is_last && until_ - time < 30 * longest_unplaced && census_.is_expected(who.pid)) return nullptr;
  trace::Track track = {trace::track_kind::process, names_[who.pid], recording_.host};
  track.attributes.set("pid", who.pid).set("unrecorded", 1);
  const trace::TrackId id = recording_.writer.add_track(std::move(track));
  ++recording_.process_count;
  census_.add(who.pid, {std::make_shared<Threads>(recording_, id)});
  strangers_[who.pid] = id;
  return census_.find(who, time);
}

bool CpuSource::write_sample(const Sample& sample, bool is_last) {
  if (recording_.capture.overlapping({sample.time, sample.time}).empty()) return true;
  Census::Program* program = place(sample.who, sample.time, true, is_last);
  if (program == nullptr) return false;
  if (Thread* thread = Census::thread_of(*program, sample.who)) {
    write_sample(*thread, sample, sample_type_);
  } else if (!sample.is_waiting) {
    ++stacks_dropped_;
  }
  return true;
}

bool CpuSource::write_span(const ThreadSpan& span, bool is_last) {
  constexpr std::array names = {trace::thread_state::running, trace::thread_state::preempted,
                                trace::thread_state::blocked};
  const bool has_time = span.time.end > span.time.start;
  Census::Program* program = place(span.who, span.time.start, has_time && is_system_wide_, is_last);
  if (program == nullptr) {
    return until_ - span.time.end >= longest_unplaced && !census_.is_expected(span.who.pid);
  }
  Thread* thread = Census::thread_of(*program, span.who);
  if (thread == nullptr) return true;
  const std::array<uint64_t, 2> values = {span.cpu, span.has_migrated};
  if (has_time) {
    recording_.add(
        state_type_,
        {thread->track(), span.time.start, span.time.end, recording_.writer.intern(names.at(span.state))},
        values.data());
  }
  if (span.is_last) thread->note_gone(span.time.end);
  return true;
}

void CpuSource::report_rate() {
  const CpuOptions& options = recording_.options.cpu;
  if (refusal_.empty() && timer_samples_ == 0) return;
  std::string message;
  if (samples_by_ptrace_) {
    message = "Samples are taken by ptrace, at up to 100 Hz, and each stops its thread for a moment. ";
  } else if (options.sample != Scope::none) {
    message = options.trigger ? text("Samples are by timers, and not by {}", options.trigger->name)
                              : "Samples are by timers";
    if (timer_cpu_ns_ > 0) {
      message += text(", which reached {:.0f} Hz of the {:g} asked for",
                      static_cast<double>(timer_samples_) * 1e9 / static_cast<double>(timer_cpu_ns_),
                      options.frequency);
    }
    message += ". ";
  }
  if (!refusal_.empty() && options.switches != Scope::none) {
    message += "Thread states are sums from schedstat. ";
  }
  if (!refusal_.empty()) message += text("That is because {}.", refusal_);
  recording_.report({refusal_.empty() ? "sampling_rate" : "perf_refused",
                     std::string(trim(message)),
                     "cpu",
                     false,
                     1,
                     {},
                     {recording_.zero, recording_.clock.now()}});
}

}  // namespace timeloom::record
