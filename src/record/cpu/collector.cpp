#include "record/cpu/collector.h"

#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/format.h"
#include "record/parallel/beat.h"
#include "record/proc.h"

namespace timeloom::record {
namespace {

using Scope = CpuOptions::Scope;
using trace::Nanos;

constexpr Nanos microsecond = 1000;
constexpr Nanos millisecond = 1'000'000;

constexpr const char* ptrace_advice =
    "That takes the same user, and for --pid a kernel.yama.ptrace_scope of 0 or CAP_SYS_PTRACE. `timeloom "
    "launch` "
    "needs neither.";

// Python's frames are read after the sample, so this thread should get a core at once. From Linux 6.12 on,
// one that asks for short turns does.
void ask_to_be_prompt() {
  struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime, deadline, period;
  } schedule{};
  prctl(PR_SET_NAME, "collector");
  prctl(PR_SET_TIMERSLACK, microsecond);
  if (syscall(SYS_sched_getattr, 0, &schedule, sizeof schedule, 0) != 0 || schedule.policy != SCHED_OTHER) {
    return;
  }
  schedule.runtime = 100 * microsecond;
  syscall(SYS_sched_setattr, 0, &schedule, 0);
}

std::string text_in(std::string_view bytes) { return std::string(bytes.substr(0, bytes.find('\0'))); }

}  // namespace

Collector::Collector(const Recording& recording, PerfEvents& events, Plan plan, Locations& locations,
                     Namer& namer)
    : options_(recording.options.cpu),
      events_(events),
      plan_(std::move(plan)),
      origin_(recording.clock.origin()),
      locations_(locations),
      namer_(namer),
      builder_(options_, wall_clock_ns() - now(), locations, recording.functions),
      waiting_(plan_.waiting_repeat),
      started_at_(now()),
      next_interrupt_(plan_.samples_by_ptrace ? 0 : trace::time_limit),
      wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      living_(plan_.pids) {
  for (const pid_t pid : plan_.pids) process_with(pid).is_of_job = true;
  watched_.push_back({wake_.get(), POLLIN, 0});
  for (const PerfRing& ring : events_.rings) watched_.push_back({ring.fd(), POLLIN, 0});
  thread_ = std::thread([this] { run(); });
}

Collector::~Collector() {
  must_stop_ = true;
  eventfd_write(wake_.get(), 1);
  thread_.join();
}

void Collector::hand_in(std::vector<Job> jobs) {
  if (jobs.empty()) return;
  const std::scoped_lock lock(mutex_);
  for (Job& job : jobs) bytes_waiting_ += jobs_.emplace_back(std::move(job)).bytes.size();
  eventfd_write(wake_.get(), 1);
}

void Collector::set_living(std::vector<pid_t> pids) {
  const std::scoped_lock lock(mutex_);
  living_ = std::move(pids);
}

void Collector::ask_for(Look look) {
  asked_for_ = std::max(asked_for_.load(), look);
  eventfd_write(wake_.get(), 1);
}

void Collector::run() {
  ask_to_be_prompt();
  try {
    Interrupter interrupter;
    if (plan_.are_running && !events_.rings.empty() && proc_is_ours()) take_running_job();
    for (bool is_last = false; !is_last;) {
      sleep();
      is_last = must_stop_;
      pass(is_last, interrupter);
    }
  } catch (const std::exception& failure) {
    out_.report(stacks_failed(failure), now());
    out_.until = trace::time_limit;
    namer_.hand_in(std::move(out_));
  }
}

void Collector::sleep() {
  const Nanos time = now();
  const auto period = static_cast<Nanos>(options_.period_ns());
  Nanos pause_ns = std::min(pause_for((was_idle_ ? 20 : 5) * millisecond), next_interrupt_ - time);
  // Python's frames are best read just after each sample. One that was due may be a little late, as its
  // thread's clock stops while that does not run, and any thread may start again at any time.
  if (python_due_ != trace::time_limit) {
    const Nanos overdue = time - python_due_;
    pause_ns =
        std::min(pause_ns, overdue < 0 ? -overdue : std::clamp(2 * overdue, 50 * microsecond, 2 * period));
  }
  const timespec pause = {0, std::max(pause_ns, 20 * microsecond)};
  ppoll(watched_.data(), watched_.size(), &pause, nullptr);
  eventfd_t count = 0;
  if (watched_[0].revents != 0) eventfd_read(wake_.get(), &count);
  for (pollfd& watched : watched_) {
    if ((watched.revents & (POLLHUP | POLLERR)) != 0) watched.fd = -1;
  }
}

// All that caused a record from before the cutoff is in the rings by then, whichever CPU it happened on.
void Collector::pass(bool is_last, Interrupter& interrupter) {
  std::vector<Job> jobs;
  std::vector<pid_t> living;
  {
    const std::scoped_lock lock(mutex_);
    jobs.swap(jobs_);
    if (proc_is_ours()) living = living_;
  }
  const Nanos cutoff = now();
  const Look look = asked_for_.exchange(nothing);
  records_.clear();
  for (PerfRing& ring : events_.rings) ring.collect(origin_ + cutoff, records_);
  std::ranges::stable_sort(records_, {}, &PerfRecord::time);
  samples_left_.clear();
  for (const PerfRecord& record : records_) {
    if (record.header.type == PERF_RECORD_SAMPLE) ++samples_left_[record.tid];
  }
  for (const PerfRecord& record : records_) take(record);
  for (PerfRing& ring : events_.rings) ring.release();
  was_idle_ = records_.empty();

  std::multimap<Nanos, const Job*> maps;
  for (const Job& job : jobs) {
    if (job.is_maps) maps.emplace(job.time, &job);
  }
  for (const auto& [time, job] : maps) process_with(job->pid).space.set_all(job->bytes, time);
  for (const Job& job : jobs) {
    if (!job.is_maps) answer(job);
    bytes_waiting_ -= job.bytes.size();
  }
  if (cutoff >= next_interrupt_) take_interrupted(interrupter, living);
  if (look != nothing || (plan_.waiting_repeat != 0 && cutoff >= next_look_)) {
    take_waiting_stacks(living, look != nothing);
  }
  if (look == stacks_and_states) states_.cut_all(cutoff, out_.spans);
  if (cutoff >= next_burial_) forget_the_dead(cutoff);
  for (const PerfRing& ring : events_.rings) {
    if (const uint64_t count = is_last ? ring.unannounced_losses() : 0) {
      take_loss(ring.has_samples(), count, cutoff);
    }
  }
  if (is_last) states_.end_all(0, cutoff, out_.spans);
  // A few are missed in every run, and tables show those as [no Python].
  if (is_last && python_missed_ > 10 + python_read_ / 50) {
    out_.diagnostics.push_back({"python_frames_missed",
                                "Samples with no Python frames: {count}. The recorder came too late to read "
                                "them. Leave it a core, or use --sampling-method=timer.",
                                "cpu",
                                false,
                                python_missed_,
                                {},
                                {started_at_, cutoff}});
  }
  if (!is_last && cutoff < out_.until + 10 * millisecond) return;
  out_.until = cutoff;
  namer_.hand_in(std::exchange(out_, {.until = cutoff}));
}

// The kernel tells only of what changes.
void Collector::take_running_job() {
  for (const pid_t pid : plan_.pids) {
    Process& process = process_with(pid);
    read_maps(process, started_at_);
    if (!covers(options_.switches, process)) continue;
    for (const pid_t tid : threads_of(pid)) {
      const std::optional<ThreadStatus> status = thread_status(pid, tid);
      if (!status) continue;
      states_.enter({pid, tid}, status->is_running ? ThreadSpan::running : ThreadSpan::blocked, status->cpu,
                    started_at_, out_.spans);
    }
  }
}

void Collector::add_python_and_finish(Sample& sample) {
  const std::optional<PythonStack> python = builder_.is_in_python() ? builder_.read_python() : std::nullopt;
  if (python) sample.gil = python->gil;
  builder_.finish(python ? &*python : nullptr, false, sample.stack);
}

void Collector::take_waiting_stacks(const std::vector<pid_t>& pids, bool wants_all) {
  const int64_t cpu_before = thread_cpu_ns();
  const Nanos time = now();
  bool is_allowed = true;
  pid_t last = 0;
  const bool may_look =
      waiting_.look(pids, time, wants_all, [&](const Who& who, const wire::cpu::Registers& registers) {
        Process& process = process_with(who.pid);
        const bool may_be_stale = process.space.empty() || events_.rings.empty();
        if (std::exchange(last, who.pid) != who.pid && may_be_stale) read_maps(process, time);
        if (!builder_.unwind_waiting(process, time, registers, out_)) return void(is_allowed = false);
        Sample& sample = out_.samples.emplace_back(Who{who.pid, who.tid, process.since}, time);
        sample.is_waiting = true;
        add_python_and_finish(sample);
      });
  // With thousands of threads it stays a small share of the time.
  next_look_ = now() + std::max(pause_for(2000 * millisecond), 200 * (thread_cpu_ns() - cpu_before));
  if ((may_look && is_allowed) || !wants_all) return;
  out_.report({"waiting_stacks_denied",
               text("Threads that wait have no stacks, as the recorder may not read the program's memory. {}",
                    ptrace_advice),
               "", false},
              time);
}

void Collector::take_interrupted(Interrupter& interrupter, const std::vector<pid_t>& pids) {
  const int64_t cpu_before = thread_cpu_ns();
  const Nanos period = std::max(static_cast<Nanos>(options_.period_ns()), 10 * millisecond);
  const Nanos time = now();
  for (const Interrupter::Taken& taken : interrupter.sample(pids, period)) {
    Process& process = process_with(taken.who.pid);
    if (time >= process.maps_are_old_at) read_maps(process, time);
    builder_.unwind(process, time, taken.registers, taken.stack, out_);
    add_python_and_finish(out_.samples.emplace_back(taken.who, time, taken.cpu, taken.cpu_ns));
  }
  next_interrupt_ = time + std::max(period, 4 * (thread_cpu_ns() - cpu_before));
  if (!interrupter.was_refused()) return;
  out_.report({"ptrace_refused",
               text("Samples are missing, as ptrace is refused too, or a debugger has the program. {}",
                    ptrace_advice),
               "cpu"},
              time);
}

Collector::Process& Collector::process_with(pid_t pid) {
  const auto [found, is_new] = processes_.try_emplace(pid);
  if (!is_new) return found->second;
  found->second.pid = pid;
  found->second.is_of_job = !events_.is_system_wide;
  if (events_.is_system_wide) out_.names.emplace_back(pid, read_line(text("/proc/{}/comm", pid)));
  return found->second;
}

bool Collector::covers(Scope scope, const Process& process) const {
  return process.pid > 0 &&
         (scope == Scope::system_wide || (scope == Scope::process_tree && process.is_of_job));
}

void Collector::read_maps(Process& process, Nanos time) {
  process.maps_are_old_at = time + 500 * millisecond;
  if (const std::optional<std::string> maps = read_file(text("/proc/{}/maps", process.pid));
      maps && !maps->empty()) {
    process.space.set_all(*maps, time);
  }
}

// A probe's stacks may still come for a while after its process has gone.
void Collector::forget_the_dead(Nanos now) {
  next_burial_ = now + 2000 * millisecond;
  if (std::ranges::none_of(processes_, [](const auto& entry) { return entry.second.python.has_value(); })) {
    python_due_ = trace::time_limit;
  }
  for (auto at = processes_.begin(); at != processes_.end();) {
    const bool is_gone = at->first > 0 && !process_exists(at->first);
    const bool is_forgotten = std::exchange(at->second.was_gone, is_gone) && is_gone;
    if (std::vector<ThreadSpan> unseen; is_forgotten) states_.end_all(at->first, now, unseen);
    at = is_forgotten ? processes_.erase(at) : std::next(at);
  }
}

void Collector::take(const PerfRecord& record) {
  const Nanos time = record.time - origin_;
  ByteReader in(record.body);
  switch (record.header.type) {
    case PERF_RECORD_SAMPLE:
      return take_sample(record, time);
    case PERF_RECORD_SWITCH:
    case PERF_RECORD_SWITCH_CPU_WIDE:
      return take_switch(record, time);
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
    case PERF_RECORD_COMM:
      return take_task(record, time);
    case PERF_RECORD_LOST:
      return take_loss(record.is_of_sample_ring, load<uint64_t>(&record.body[8]), time);
    case PERF_RECORD_THROTTLE:
      return out_.report(
          {"sampling_throttled",
           "Times that the kernel paused sampling, as it came too fast: {count}. Lower --sampling-frequency, "
           "or raise --sampling-period.",
           "cpu"},
          time);
    case PERF_RECORD_MMAP2: {
      enum : uint8_t { ids, start, size, offset, device, inode, generation, protection, words };
      const auto word = in.fixed<std::array<uint64_t, words>>();
      Process& process = process_with(record.pid);
      // One that was there before us has more than this.
      if (!process.since && process.space.empty()) read_maps(process, time);
      return process.space.add(
          {word[start], word[start] + word[size], word[offset], word[inode], text_in(in.rest()), time});
    }
    default:
      return;
  }
}

void Collector::take_task(const PerfRecord& record, Nanos time) {
  ByteReader in(record.body);
  const bool is_name = record.header.type == PERF_RECORD_COMM;
  if (is_name && (record.header.misc & PERF_RECORD_MISC_COMM_EXEC) == 0) return;
  const auto pid = in.fixed<pid_t>();
  const pid_t parent_pid = is_name ? pid : in.fixed<pid_t>();
  const auto tid = in.fixed<pid_t>();
  Process& process = process_with(pid);
  if (is_name) out_.names.emplace_back(pid, text_in(in.rest()));
  if (is_name || (record.header.type == PERF_RECORD_FORK && pid == tid)) {
    const Process& parent = process_with(parent_pid);
    states_.end_all(pid, time, out_.spans);
    process.space.start_anew(time, is_name ? nullptr : &parent.space);
    process.since = time;
    process.is_of_job = parent.is_of_job;
    process.has_foreign_python = false;
    process.jit.reset();
    process.python.reset();
  }
  const Who who = {pid, tid, process.since};
  if (record.header.type == PERF_RECORD_EXIT) {
    if (covers(options_.sample, process) || covers(options_.switches, process)) {
      states_.end(who, time, out_.spans);
    }
  } else if (covers(options_.switches, process)) {
    // A new thread is ready to run.
    states_.enter(who, is_name ? ThreadSpan::running : ThreadSpan::preempted, record.cpu, time, out_.spans);
  }
}

void Collector::take_switch(const PerfRecord& record, Nanos time) {
  const Process& process = process_with(record.pid);
  if (!covers(options_.switches, process) || record.tid <= 0) return;
  const auto has = [&record](uint16_t flag) { return (record.header.misc & flag) != 0; };
  const ThreadSpan::State state = !has(PERF_RECORD_MISC_SWITCH_OUT)          ? ThreadSpan::running
                                  : has(PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) ? ThreadSpan::preempted
                                                                             : ThreadSpan::blocked;
  states_.enter({record.pid, record.tid, process.since}, state, record.cpu, time, out_.spans);
}

void Collector::take_loss(bool is_of_samples, uint64_t count, Nanos time) {
  if (is_of_samples) return out_.report(samples_lost(), time, count);
  out_.report(
      {"switches_lost",
       "Context switches and other news of the kernel that were lost: {count}. Threads have gaps in their "
       "states. The recorder was stopped or behind: leave it a core, or raise `ulimit -l`.",
       "sched"},
      time, count);
  // What was lost may have been the end of any state, or any mapping.
  std::vector<ThreadSpan> unsure;
  states_.end_all(0, time, unsure);
  for (auto& [pid, process] : processes_) {
    if (!process.space.empty()) read_maps(process, time);
  }
}

void Collector::take_sample(const PerfRecord& record, Nanos time) {
  const int later_samples = --samples_left_[record.tid];
  Process& process = process_with(record.pid);
  if (!covers(options_.sample, process) || record.tid <= 0) return;
  const PerfSample taken = parse_sample(events_, record);
  Sample& sample =
      out_.samples.emplace_back(Who{record.pid, record.tid, process.since}, time, record.cpu, taken.weight);
  for (const uint64_t address : taken.kernel_frames) {
    if (!sample.stack.empty() && options_.backtrace == CpuOptions::Backtrace::none) return;
    sample.stack.push_back({.address = sample.stack.empty() ? address : address - 1});
  }
  if (!taken.registers) return;
  if (process.space.empty() && !process.since) read_maps(process, time);
  builder_.unwind(process, time, *taken.registers, taken.stack, out_);
  std::optional<PythonStack> python;
  if (builder_.is_in_python()) {
    // Beyond these, the thread has moved on too far.
    if (later_samples < 4 && now() - time < 50 * millisecond) python = builder_.read_python();
    ++(python ? python_read_ : python_missed_);
    sample.gil = python ? python->gil : wire::python::Gil();
    const Nanos due = time + static_cast<Nanos>(options_.period_ns()) + 20 * microsecond;
    if (later_samples == 0 && (due < python_due_ || python_due_ <= now())) python_due_ = due;
  }
  builder_.finish(python ? &*python : nullptr, false, sample.stack);
}

void Collector::answer(const Job& job) {
  const auto record = load<wire::cpu::Stack>(job.bytes.data());
  const std::string_view rest = std::string_view(job.bytes).substr(sizeof record);
  const std::string_view stack = rest.substr(0, size_t{record.stack_words} * 8);
  Process& process = process_with(job.pid);
  if (process.space.empty()) read_maps(process, job.time);
  builder_.unwind(process, job.time, record.registers, stack, out_);
  const PythonStack python = parse_python_stack(rest.substr(stack.size()), locations_);
  builder_.finish(&python, record.call.bits != 0, out_.answers.emplace_back());
}

}  // namespace timeloom::record
