#include "record/process_image.h"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/format.h"
#include "record/losses.h"
#include "record/metrics/metric_source.h"
#include "record/proc.h"
#include "trace/secrets.h"

namespace timeloom::record {
namespace {

// With no status, nobody has said how it ended.
bool is_crash(const ProcessEnd& end, const trace::Attributes& process) {
  constexpr std::array signals = {SIGSEGV, SIGABRT, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS, SIGKILL};
  return end.status ? WIFSIGNALED(*end.status) && std::ranges::count(signals, WTERMSIG(*end.status)) > 0
                    : process.integer("abrupt").has_value();
}

// These happen once, and keep a source from all recordings.
bool is_lasting(wire::Loss loss) {
  using enum wire::Loss;
  constexpr std::array lasting = {nvtx_displaced,  cuda_displaced,  cuda_probe_missing, library_not_hooked,
                                  timer_displaced, pytorch_unknown, mpi_unknown,        module_not_patched};
  return std::ranges::count(lasting, loss) > 0;
}

}  // namespace

trace::TrackId add_process_track(Recording& recording, std::string name, pid_t pid, pid_t outer_pid,
                                 pid_t parent, const std::vector<std::string>& command, trace::Nanos start) {
  trace::Track track{trace::track_kind::process, std::move(name), recording.host};
  track.attributes.set("pid", pid).set("start", start).set("command", trace::shareable_command(command));
  if (parent != 0) track.attributes.set("parent_pid", parent);
  Membership membership = membership_of(outer_pid);
  if (!membership.rank) membership = own_membership();
  membership.add_to(track.attributes);
  if (membership.rank) {
    add_binding(track.attributes, outer_pid, recording.options.cpu.sysfs_root);
    recording.ranks.add(*membership.rank, membership.ranks.value_or(0), command);
  }
  return recording.writer.add_track(std::move(track));
}

void end_process_track(Recording& recording, trace::TrackId track, const ProcessEnd& end) {
  trace::Attributes& attributes = recording.writer.edit_track(track).attributes;
  if (end.how != ProcessEnd::still_running) attributes.set("end", end.time);
  if (end.how == ProcessEnd::replaced) attributes.set("exec", 1);
  if (end.status && WIFEXITED(*end.status)) attributes.set("exit_code", WEXITSTATUS(*end.status));
  if (end.status && WIFSIGNALED(*end.status)) attributes.set("signal", WTERMSIG(*end.status));
  if (end.how != ProcessEnd::replaced) ++recording.process_count;
  if (is_crash(end, attributes)) {
    recording.triggers.fire(
        text("{} (pid {}) crashed or was killed", recording.writer.track(track).name, attributes.get("pid")),
        end.time);
  }
}

ProcessImage::ProcessImage(const Collectors& collectors, Received hello)
    : collectors_(collectors),
      recording_(collectors.recording),
      pid_(hello.sender),
      shares_pids_(static_cast<pid_t>(hello.message.pid) == hello.sender),
      id_(hello.message.image),
      memory_(std::move(hello.memory)),
      track_(add_process_track(recording_, std::string(fixed_text(hello.message.short_name)),
                               static_cast<pid_t>(hello.message.pid), pid_,
                               static_cast<pid_t>(hello.message.value),
                               split_command_line(memory_.name(wire::NameId{hello.message.name})),
                               recording_.clock.to_nanos(hello.message.time))),
      shared_threads_(std::make_shared<Threads>(recording_, track_)),
      threads_(*shared_threads_),
      annotations_(recording_, memory_),
      parallel_(recording_, annotations_, track_) {
  if (!shares_pids_) recording_.writer.edit_track(track_).attributes.set("outer_pid", pid_);
  collectors.census.add(pid_, {shared_threads_, recording_.clock.to_nanos(hello.message.time), shares_pids_});
  follow_phase();
}

void ProcessImage::set_resting(bool rests) {
  wire::ProcessMemory& header = memory_.header();
  if ((header.phase % 2 != 0) == rests) return;
  ++header.phase;
  header.annotations_enabled = rests || recording_.options.sources.empty() ? 0 : 1;
}

void ProcessImage::forget_captures() {
  captures_.clear();
  left_window_ = 0;
}

void ProcessImage::add_ring(Mapping mapping) {
  streams_.push_back(std::make_unique<ThreadStream>(
      std::move(mapping),
      ThreadStream::Process{pid_, recording_, memory_, threads_, annotations_, parallel_, collectors_.cpu,
                            std::bind_front(&ProcessImage::add_device_record, this),
                            [this](const wire::Call& call, trace::Interval time, bool has_returned) {
                              rocm().add_call(call, time, has_returned);
                            }}));
}

RocmProcess& ProcessImage::rocm() {
  if (!rocm_) {
    rocm_ = std::make_unique<RocmProcess>(recording_, collectors_.devices, track_, memory_, threads_,
                                          annotations_);
  }
  return *rocm_;
}

bool ProcessImage::add_device_record(wire::Head head, const uint64_t* words, std::string_view text) {
  if (head.aux() >= wire::rocm::base) return rocm().add(head, words, text);
  if (head.aux() >= wire::portable::first_id) {
    if (!portable_) portable_ = std::make_unique<PortableProcess>(recording_, collectors_.devices, threads_);
    return portable_->add(head, words, text);
  }
  if (!gpu_) {
    gpu_ = std::make_unique<GpuProcess>(nvidia, recording_, collectors_.devices, track_, memory_, threads_,
                                        annotations_);
  }
  return gpu_->add(head, words, text);
}

void ProcessImage::request_flush(bool is_last) {
  std::atomic<uint32_t>& requests = memory_.header().flush_request;
  flush_request_ = wire::request_flush(requests, is_last);
  syscall(SYS_futex, &requests, FUTEX_WAKE, INT32_MAX);
  if (portable_ && is_last) portable_->await_results();
}

// A process that has had its turn in a window cannot hold it open with another range. Workers whose steps
// overlap would otherwise never let it close.
void ProcessImage::enter_capture(uint32_t range, trace::Nanos time) {
  using Trigger = CaptureOptions::Trigger;
  const Trigger trigger = range == wire::Message::profiler_range ? Trigger::cuda_profiler_api : Trigger::nvtx;
  if (trigger != recording_.capture.options().trigger) return;
  if (recording_.capture.open_window() == left_window_ && left_window_ != 0) return;
  captures_.insert(range);
  recording_.capture.enter(time);
}

void ProcessImage::leave_capture(uint32_t range, trace::Nanos time) {
  if (!captures_.extract(range)) return;
  left_window_ = recording_.capture.open_window();
  recording_.capture.leave(time);
}

double ProcessImage::mark() {
  memory_.header().heartbeat.fetch_add(1, std::memory_order_relaxed);
  recording_.throttle.tell(memory_.header());
  all_read_until_ = std::exchange(marked_at_, recording_.clock.now());
  double fullest = 0;
  for (const auto& stream : streams_) fullest = std::max(fullest, stream->mark());
  return fullest;
}

void ProcessImage::drain(const std::function<void()>& between) {
  for (const auto& stream : streams_) {
    stream->drain();
    between();
  }
  parallel_.mpi.write_until(all_read_until_);
  threads_.apply_names();
  threads_.tidy();
}

void ProcessImage::report_losses() {
  for (size_t i = 0; i < reported_.size(); ++i) {
    wire::LossCounter& counter = memory_.header().losses[i];
    const uint64_t count = counter.count.load(std::memory_order_acquire);
    if (count <= reported_[i]) continue;
    const wire::Ticks first = counter.first.exchange(wire::Ticks::none);
    const wire::Ticks last = counter.last.load();
    recording_.clock.sync();
    trace::Diagnostic loss = describe(static_cast<wire::Loss>(i));
    loss.count = count - std::exchange(reported_[i], count);
    loss.track = track_;
    loss.time.end = recording_.clock.to_nanos(last);
    loss.time.start = first == wire::Ticks::none ? loss.time.end
                                                 : std::min(recording_.clock.to_nanos(first), loss.time.end);
    if (is_lasting(static_cast<wire::Loss>(i))) {
      recording_.report_standing(loss);
    } else if (!recording_.capture.overlapping(loss.time).empty() || loss.affects == "cuda") {
      // A vendor's losses are counted only when it hands over its records, which may be after the window.
      recording_.report(loss);
    }
  }
}

void ProcessImage::checkpoint(trace::Nanos now) {
  OpenByTrack open;
  annotations_.refresh();
  for (const auto& stream : streams_) {
    stream->list_open(open);
    stream->report_stalls();
    stream->write_counted_calls(now);
  }
  annotations_.list_open(open);
  threads_.set_open(open, now);
  if (gpu_) gpu_->checkpoint(now);
  if (rocm_) rocm_->work().checkpoint(now);
  if (portable_) portable_->checkpoint();
  if (shares_pids_) threads_.read_names(pid_, false);
  // MPI_Init may bind it.
  if (!has_final_binding_ && recording_.writer.track(track_).attributes.integer("mpi")) {
    add_binding(recording_.writer.edit_track(track_).attributes, pid_, recording_.options.cpu.sysfs_root);
    has_final_binding_ = true;
  }
  report_losses();
}

void ProcessImage::finish(ProcessEnd end) {
  wire::ProcessMemory& header = memory_.header();
  // A child that a dead process forked at its last moment may yet start, and would take this as meant for it.
  if (end.how == ProcessEnd::still_running) header.closed.store(1, std::memory_order_relaxed);
  const wire::Ticks exit_time = header.exit_time.load(std::memory_order_acquire);
  mark();
  recording_.clock.sync();
  drain([] {});
  if (exit_time != wire::Ticks::none) {
    end.time = recording_.clock.to_nanos(exit_time);
    end.how = ProcessEnd::exited;
    if (recording_.options.metrics_frequency > 0) {
      write_final_usage(recording_, track_, end.time, header.final_usage);
    }
    if (!end.status) end.status = W_EXITCODE(header.exit_code.load() & 0xff, 0);
  }
  for (const auto& stream : streams_) stream->finish(end.time, end.how == ProcessEnd::replaced);
  parallel_.mpi.write_until(trace::time_limit);
  annotations_.finish(end.time);
  if (gpu_) gpu_->finish(end.time, end.how == ProcessEnd::replaced);
  if (rocm_) rocm_->work().finish(end.time, end.how == ProcessEnd::replaced);
  if (portable_) portable_->finish(header);
  if (end.how == ProcessEnd::still_running) set_resting(true);
  report_losses();
  while (!captures_.empty()) leave_capture(*captures_.begin(), end.time);
  if (end.how == ProcessEnd::exited && !end.status) {
    recording_.writer.edit_track(track_).attributes.set("abrupt", 1);
  }
  if (end.how != ProcessEnd::still_running) {
    threads_.end_all(end.time);
  } else if (shares_pids_) {
    threads_.read_names(pid_, true);
  }
  end_process_track(recording_, track_, end);
  if (end.how != ProcessEnd::still_running) collectors_.census.end(pid_, track_, end.time);
}

}  // namespace timeloom::record
