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

using trace::Nanos;

constexpr Nanos microsecond = 1000;
constexpr Nanos millisecond = 1'000'000;

constexpr const char* ptrace_advice =
    "That takes the same user, and for --pid a kernel.yama.ptrace_scope of 0 or CAP_SYS_PTRACE. `timeloom "
    "launch` needs neither.";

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
      processes_(events.is_system_wide, out_),
      reader_({options_, events, processes_, builder_, states_, out_}, origin_),
      started_at_(now()),
      next_interrupt_(plan_.samples_by_ptrace ? 0 : trace::time_limit),
      wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      living_(plan_.pids) {
  for (const pid_t pid : plan_.pids) processes_[pid].is_of_job = true;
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
  Nanos pause_ns = std::min(pause_for((reader_.was_idle() ? 20 : 5) * millisecond), next_interrupt_ - time);
  // Python's frames are best read just after each sample. One that was due may be a little late, as its
  // thread's clock stops while that does not run, and any thread may start again at any time.
  if (const std::optional<Nanos> due = reader_.python_due()) {
    const Nanos overdue = time - *due;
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
  reader_.read_until(cutoff);

  std::multimap<Nanos, const Job*> maps;
  for (const Job& job : jobs) {
    if (job.is_maps) maps.emplace(job.time, &job);
  }
  for (const auto& [time, job] : maps) processes_[job->pid].space.set_all(job->bytes, time);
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
  if (is_last) {
    reader_.finish(started_at_, cutoff);
    states_.end_all(0, cutoff, out_.spans);
  }
  if (!is_last && cutoff < out_.until + 10 * millisecond) return;
  out_.until = cutoff;
  namer_.hand_in(std::exchange(out_, {.until = cutoff}));
}

// The kernel tells only of what changes.
void Collector::take_running_job() {
  for (const pid_t pid : plan_.pids) {
    SeenProcess& process = processes_[pid];
    process.read_maps(started_at_);
    if (!process.is_in(options_.switches)) continue;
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
        SeenProcess& process = processes_[who.pid];
        const bool may_be_stale = process.space.empty() || events_.rings.empty();
        if (std::exchange(last, who.pid) != who.pid && may_be_stale) process.read_maps(time);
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
    SeenProcess& process = processes_[taken.who.pid];
    if (time >= process.maps_are_old_at) process.read_maps(time);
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

void Collector::forget_the_dead(Nanos now) {
  next_burial_ = now + 2000 * millisecond;
  if (!processes_.any_runs_python()) reader_.expect_no_python();
  std::vector<ThreadSpan> unseen;
  for (const pid_t pid : processes_.forget_the_dead()) states_.end_all(pid, now, unseen);
}

void Collector::answer(const Job& job) {
  const auto record = load<wire::cpu::Stack>(job.bytes.data());
  const std::string_view rest = std::string_view(job.bytes).substr(sizeof record);
  const std::string_view stack = rest.substr(0, size_t{record.stack_words} * 8);
  SeenProcess& process = processes_[job.pid];
  if (process.space.empty()) process.read_maps(job.time);
  builder_.unwind(process, job.time, record.registers, stack, out_);
  const PythonStack python = parse_python_stack(rest.substr(stack.size()), locations_);
  builder_.finish(&python, record.call.bits != 0, out_.answers.emplace_back());
}

}  // namespace timeloom::record
