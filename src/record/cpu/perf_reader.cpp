#include "record/cpu/perf_reader.h"

#include "base/bytes.h"
#include "record/cpu/namer.h"

namespace timeloom::record {
namespace {

using trace::Nanos;

constexpr Nanos microsecond = 1000;
constexpr Nanos millisecond = 1'000'000;

std::string text_in(std::string_view bytes) { return std::string(bytes.substr(0, bytes.find('\0'))); }

}  // namespace

void PerfReader::read_until(Nanos cutoff) {
  records_.clear();
  for (PerfRing& ring : with_.events.rings) ring.collect(origin_ + cutoff, records_);
  std::ranges::stable_sort(records_, {}, &PerfRecord::time);
  samples_left_.clear();
  for (const PerfRecord& record : records_) {
    if (record.header.type == PERF_RECORD_SAMPLE) ++samples_left_[record.tid];
  }
  for (const PerfRecord& record : records_) take(record);
  for (PerfRing& ring : with_.events.rings) ring.release();
}

void PerfReader::finish(Nanos start, Nanos end) {
  for (const PerfRing& ring : with_.events.rings) {
    if (const uint64_t count = ring.unannounced_losses()) take_loss(ring.has_samples(), count, end);
  }
  // A few are missed in every run, and tables show those as [no Python].
  if (python_missed_ <= 10 + python_read_ / 50) return;
  with_.out.diagnostics.push_back(
      {"python_frames_missed",
       "Samples with no Python frames: {count}. The recorder came too late to read "
       "them. Leave it a core, or use --sampling-method=timer.",
       "cpu",
       false,
       python_missed_,
       {},
       {start, end}});
}

void PerfReader::take(const PerfRecord& record) {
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
      return with_.out.report(
          {"sampling_throttled",
           "Times that the kernel paused sampling, as it came too fast: {count}. Lower --sampling-frequency, "
           "or raise --sampling-period.",
           "cpu"},
          time);
    case PERF_RECORD_MMAP2: {
      enum : uint8_t { ids, start, size, offset, device, inode, generation, protection, words };
      const auto word = in.fixed<std::array<uint64_t, words>>();
      SeenProcess& process = with_.processes[record.pid];
      // One that was there before us has more than this.
      if (!process.since && process.space.empty()) process.read_maps(time);
      return process.space.add(
          {word[start], word[start] + word[size], word[offset], word[inode], text_in(in.rest()), time});
    }
    default:
      return;
  }
}

void PerfReader::take_task(const PerfRecord& record, Nanos time) {
  ByteReader in(record.body);
  const bool is_name = record.header.type == PERF_RECORD_COMM;
  if (is_name && (record.header.misc & PERF_RECORD_MISC_COMM_EXEC) == 0) return;
  const auto pid = in.fixed<pid_t>();
  const pid_t parent_pid = is_name ? pid : in.fixed<pid_t>();
  const auto tid = in.fixed<pid_t>();
  SeenProcess& process = with_.processes[pid];
  if (is_name) with_.out.names.emplace_back(pid, text_in(in.rest()));
  if (is_name || (record.header.type == PERF_RECORD_FORK && pid == tid)) {
    const SeenProcess& parent = with_.processes[parent_pid];
    with_.states.end_all(pid, time, with_.out.spans);
    process.space.start_anew(time, is_name ? nullptr : &parent.space);
    process.since = time;
    process.is_of_job = parent.is_of_job;
    process.has_foreign_python = false;
    process.jit.reset();
    process.python.reset();
  }
  const Who who = {pid, tid, process.since};
  if (record.header.type == PERF_RECORD_EXIT) {
    if (process.is_in(with_.options.sample) || process.is_in(with_.options.switches)) {
      with_.states.end(who, time, with_.out.spans);
    }
  } else if (process.is_in(with_.options.switches)) {
    // A new thread is ready to run.
    with_.states.enter(who, is_name ? ThreadSpan::running : ThreadSpan::preempted, record.cpu, time,
                       with_.out.spans);
  }
}

void PerfReader::take_switch(const PerfRecord& record, Nanos time) const {
  const SeenProcess& process = with_.processes[record.pid];
  if (!process.is_in(with_.options.switches) || record.tid <= 0) return;
  const auto has = [&record](uint16_t flag) { return (record.header.misc & flag) != 0; };
  const ThreadSpan::State state = !has(PERF_RECORD_MISC_SWITCH_OUT)          ? ThreadSpan::running
                                  : has(PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) ? ThreadSpan::preempted
                                                                             : ThreadSpan::blocked;
  with_.states.enter({record.pid, record.tid, process.since}, state, record.cpu, time, with_.out.spans);
}

void PerfReader::take_loss(bool is_of_samples, uint64_t count, Nanos time) const {
  if (is_of_samples) return with_.out.report(samples_lost(), time, count);
  with_.out.report(
      {"switches_lost",
       "Context switches and other news of the kernel that were lost: {count}. Threads have gaps in their "
       "states. The recorder was stopped or behind: leave it a core, or raise `ulimit -l`.",
       "sched"},
      time, count);
  // What was lost may have been the end of any state, or any mapping.
  std::vector<ThreadSpan> unsure;
  with_.states.end_all(0, time, unsure);
  with_.processes.read_known_maps_again(time);
}

void PerfReader::take_sample(const PerfRecord& record, Nanos time) {
  const int later_samples = --samples_left_[record.tid];
  SeenProcess& process = with_.processes[record.pid];
  if (!process.is_in(with_.options.sample) || record.tid <= 0) return;
  const PerfSample taken = parse_sample(with_.events, record);
  Sample& sample = with_.out.samples.emplace_back(Who{record.pid, record.tid, process.since}, time,
                                                  record.cpu, taken.weight);
  for (const uint64_t address : taken.kernel_frames) {
    if (!sample.stack.empty() && with_.options.backtrace == CpuOptions::Backtrace::none) return;
    sample.stack.push_back({.address = sample.stack.empty() ? address : address - 1});
  }
  if (!taken.registers) return;
  if (process.space.empty() && !process.since) process.read_maps(time);
  with_.builder.unwind(process, time, *taken.registers, taken.stack, with_.out);
  std::optional<PythonStack> python;
  if (with_.builder.is_in_python()) {
    // Beyond these, the thread has moved on too far.
    if (later_samples < 4 && now() - time < 50 * millisecond) python = with_.builder.read_python();
    ++(python ? python_read_ : python_missed_);
    sample.gil = python ? python->gil : wire::python::Gil();
    const Nanos due = time + static_cast<Nanos>(with_.options.period_ns()) + 20 * microsecond;
    if (later_samples == 0 && (!python_due_ || due < *python_due_ || *python_due_ <= now())) {
      python_due_ = due;
    }
  }
  with_.builder.finish(python ? &*python : nullptr, false, sample.stack);
}

}  // namespace timeloom::record
