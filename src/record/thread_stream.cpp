#include "record/thread_stream.h"

#include "base/hot_loop.h"
#include "record/call_types.h"
#include "record/cpu/cpu_source.h"
#include "record/losses.h"
#include "wire/rocm.h"

namespace timeloom::record {
namespace {

using wire::Kind;

constexpr size_t range_words = wire::words_of<wire::PlainSpan>;

struct RangeRun {
  TickLine::Stretch clock;
  trace::Interval window;
  LabelCache::View labels;
  trace::TypeId type;
  // From this length on, a range may save a flight recorder.
  trace::Nanos too_long;
};

// Stops at the first record that needs more: another kind or type, a new name, or a time outside the clock's
// last piece or the capture window.
TIMELOOM_HOT_LOOP size_t copy_ranges(const RangeRun run, const uint64_t* words,
                                     const trace::EventBuffer::Room room) {
  size_t count = 0;
  for (; count < room.size; ++count, words += range_words) {
    __builtin_prefetch(words + 96);
    const wire::Head head{words[0]};
    const uint64_t start_ticks = words[1];
    const uint64_t end_ticks = words[2];
    const Label* label = run.labels.find(head.without_count());
    if (label == nullptr || label->type != run.type || !label->is_kept ||
        !run.clock.holds(start_ticks, end_ticks)) {
      break;
    }
    const trace::Nanos start = run.clock.piece.at(start_ticks);
    const trace::Nanos end = run.clock.piece.at(end_ticks);
    if (start < run.window.start || end > run.window.end || end - start >= run.too_long) break;
    room.starts[count] = static_cast<uint64_t>(start);
    room.durations[count] = static_cast<uint64_t>(end - start);
    room.names[count] = number(label->name);
    room.values[count] = head.count();
  }
  return count;
}

}  // namespace

ThreadStream::ThreadStream(Mapping mapping, Process process)
    : mapping_(std::move(mapping)),
      process_(std::move(process)),
      reader_(&shared().positions, shared().words(), (mapping_.size() - sizeof(wire::ThreadMemory)) / 8) {}

double ThreadStream::mark() {
  const uint64_t words = reader_.mark();
  process_.recording.marked_words += words;
  return static_cast<double>(words) / static_cast<double>(reader_.capacity());
}

void ThreadStream::drain() {
  process_.annotations.refresh();
  const bool is_sound = reader_.drain([this](wire::Head head, const uint64_t* words, const uint64_t* end) {
    if (head.kind() == Kind::range && thread_) return add_ranges(head, words, end);
    add_other(head, words);
    return record_words(head);
  });
  if (!is_sound) report_damage();
}

void ThreadStream::report_damage() {
  Recording& recording = process_.recording;
  trace::Diagnostic damage = ring_overwritten();
  damage.track = track_;
  damage.time = {recording.clock.now(), recording.clock.now()};
  recording.report(damage);
}

// Most records of a busy thread are plain ranges, one after another.
size_t ThreadStream::add_ranges(wire::Head head, const uint64_t* words, const uint64_t* end) {
  Recording& recording = process_.recording;
  const Label first = process_.annotations.label(head);
  if (first.is_of_nccl) {
    last_start_ = wire::Ticks{words[1]};
    const wire::Head detailed = wire::Head::make(Kind::detailed_range, head.aux(), head.count(), head.name());
    process_.annotations.add({detailed, last_start_, words[2]}, "", thread_);
    return range_words;
  }
  size_t count = 0;
  if (first.is_kept) {
    const RangeRun run = {recording.clock.current(), recording.capture.current(),
                          process_.annotations.known_labels(), first.type, recording.triggers.least()};
    const auto fill = [&](trace::EventBuffer::Room room) {
      room.size = std::min(room.size, static_cast<size_t>(end - words) / range_words);
      return copy_ranges(run, words, room);
    };
    count = recording.summary ? recording.summary->add_in_place(first.type, track_, fill)
                              : recording.writer.add_in_place(first.type, track_, fill);
  }
  if (count == 0 && first.is_kept) {
    const trace::Nanos start = recording.clock.to_nanos(wire::Ticks{words[1]});
    const uint64_t depth = head.count();
    recording.add(
        first.type,
        {track_, start, std::max(start, recording.clock.to_nanos(wire::Ticks{words[2]})), first.name},
        &depth);
  }
  count = std::max<size_t>(count, 1);
  if (head.aux() == wire::functions::domain) recording.throttle.note({words, count * range_words});
  last_start_ = wire::Ticks{words[(count - 1) * range_words + 1]};
  return count * range_words;
}

void ThreadStream::add_other(wire::Head head, const uint64_t* words) {
  // The head has been checked, and must not be read from the target's memory again.
  const auto record = [head, words]<class Record>(Record copy) {
    copy = load<Record>(words);
    copy.head = head;
    return copy;
  };
  const Kind kind = head.kind();
  if (kind == Kind::thread_start || kind == Kind::thread_exit || kind == Kind::thread_name) {
    add_news(record(wire::ThreadNews{}));
  } else if (kind == Kind::text) {
    if (head.aux() != 0 || text_.size() > 2 * wire::max_open_text) text_.clear();
    text_.append(reinterpret_cast<const char*>(words + 1), head.count());
  } else if (kind == Kind::gpu) {
    const std::string_view text = head.name() != wire::NameId::none ? text_ : std::string_view();
    const bool is_sound =
        head.aux() >= wire::parallel::first_id
            ? !thread_ || process_.parallel.add_record(head, words + 1, text, track_, mpi_details_)
            : process_.add_device_record(head, words + 1, text);
    if (!is_sound) report_damage();
  } else if (!thread_) {
    return;
  } else if (kind == Kind::cpu) {
    if (!add_cpu(head, words + 1)) report_damage();
  } else if (kind == Kind::stall) {
    add_stall(record(wire::PlainSpan{}));
  } else if (kind == Kind::call) {
    const wire::Call call = record(wire::Call{});
    last_start_ = call.start;
    last_call_ = head.without_count();
    add_call(call, process_.recording.clock.to_nanos(call.end), head.count() != 0 ? trace::unfinished : 0);
  } else {
    const wire::Annotation annotation = record(wire::Annotation{});
    if (kind == Kind::detailed_range) last_start_ = annotation.start;
    // Text may be left over from a record that was dropped.
    const std::string_view text = annotation.details.text_size() > 0 ? text_ : std::string_view();
    process_.annotations.add(annotation, text, thread_);
    if (kind == Kind::detailed_range && head.aux() == wire::functions::domain) {
      process_.recording.throttle.note({words, range_words});
    }
    if (const auto usage = std::exchange(usage_, nullptr); usage && usage->start == annotation.start) {
      process_.annotations.add_usage(annotation, text, track_, *usage);
    }
  }
}

bool ThreadStream::add_cpu(wire::Head head, const uint64_t* words) {
  namespace cpu = wire::cpu;
  const TickClock& clock = process_.recording.clock;
  const auto is = [head]<class Record>(Record) {
    return head.aux() == Record::id && head.count() >= wire::words_of<Record>;
  };
  if (is(cpu::Stack{})) {
    std::string bytes(reinterpret_cast<const char*>(words), size_t{head.count()} * 8);
    const wire::Head call = load<cpu::Stack>(bytes.data()).call;
    process_.cpu.add_stack(process_.pid, thread_, std::move(bytes),
                           call.bits != 0 ? process_.annotations.name_of(call) : "");
  } else if (is(cpu::Maps{})) {
    process_.cpu.add_maps(process_.pid, clock.to_nanos(load<cpu::Maps>(words).time),
                          std::exchange(text_, {}));
  } else if (is(cpu::RangeUsage{})) {
    usage_ = std::make_unique<cpu::RangeUsage>(load<cpu::RangeUsage>(words));
  } else if (is(cpu::ThreadTimes{})) {
    const auto times = load<cpu::ThreadTimes>(words);
    thread_->add_times({clock.to_nanos(times.time), times.running_ns, times.waiting_ns, times.turns});
  } else {
    return false;
  }
  return true;
}

void ThreadStream::add_call(const wire::Call& call, trace::Nanos end, uint8_t flags) {
  const trace::Nanos start = process_.recording.clock.to_nanos(call.start);
  const auto type = static_cast<wire::CallType>(call.head.aux());
  trace::Event event = {track_, start, std::max(start, end), {}, flags};
  if (type == wire::CallType::mpi) return process_.parallel.mpi.add(call, mpi_details_, event, thread_);
  if (type == wire::CallType::ucx_call || type == wire::CallType::ucx_completion) {
    return process_.parallel.add_ucx(call, event);
  }
  const Label label = process_.annotations.label(call.head);
  event.name = label.name;
  std::array<uint64_t, 4> values = {call.values[0], call.values[1], call.values[2]};
  if (wire::portable::is_portable(call.head.aux())) {
    const wire::NameId object{static_cast<uint32_t>(call.values[1] >> 32)};
    values = {call.values[0], static_cast<uint64_t>(int64_t{static_cast<int32_t>(call.values[1])}),
              object != wire::NameId::none ? number(process_.annotations.intern(object)) : 0, call.values[2]};
  } else if (wire::rocm::is_of_rocm(type)) {
    values = values_of_rocm_call(call);
    if (call.values[0] != 0 && type <= wire::CallType::hsa_wait) {
      process_.add_rocm_call(call, {start, std::max(start, end)}, flags == 0);
    }
  }
  process_.recording.add(label.type, event, values.data());
}

void ThreadStream::add_stall(const wire::PlainSpan& stall) {
  Recording& recording = process_.recording;
  const trace::Nanos start = recording.clock.to_nanos(stall.start);
  const trace::Nanos end = std::max(start, recording.clock.to_nanos(stall.end));
  if (recording.capture.overlapping({start, end}).empty()) return;
  const uint64_t no_values = 0;
  recording.add(recording.writer.declare(trace::overhead_type("timeloom")),
                {track_, start, end, recording.writer.intern("waiting for the recorder")}, &no_values);
  stalled_ += end - start;
  stalled_during_.include({start, end});
}

void ThreadStream::report_stalls() {
  if (stalled_during_.empty()) return;
  trace::Diagnostic stalls = ring_stall();
  stalls.count = static_cast<uint64_t>(std::exchange(stalled_, 0) + 999) / 1000;
  stalls.time = std::exchange(stalled_during_, trace::Interval::nothing());
  stalls.track = track_;
  process_.recording.report(stalls);
}

void ThreadStream::write_counted_calls(trace::Nanos now) {
  Recording& recording = process_.recording;
  const std::vector<uint32_t>& throttled = recording.throttle.functions();
  counted_calls_.resize(throttled.size());
  for (size_t place = 0; thread_ && place < throttled.size(); ++place) {
    const uint64_t total = std::atomic_ref(shared().counted_calls[place]).load(std::memory_order_relaxed);
    if (total <= counted_calls_[place]) continue;
    const uint64_t count = total - std::exchange(counted_calls_[place], total);
    recording.throttle.note_counted(place);
    recording.add(recording.writer.declare(trace::counted_calls_type()),
                  {track_, now, now, recording.writer.intern(recording.functions.name(throttled[place]))},
                  &count);
  }
}

void ThreadStream::add_news(const wire::ThreadNews& news) {
  if (news.head.kind() == Kind::thread_exit) {
    write_counted_calls(process_.recording.clock.to_nanos(news.time));
  }
  if (news.head.kind() == Kind::thread_start) {
    report_stalls();
    thread_ = process_.threads.start(news);
    track_ = thread_->track();
  } else if (news.head.aux() != 0) {
    const std::string name = process_.memory.name(news.head.name());
    process_.threads.rename(news, name.empty() ? std::string(fixed_text(news.name)) : name);
  } else if (thread_) {
    thread_->set_name(fixed_text(news.name), false);
    if (news.head.kind() == Kind::thread_exit) thread_->end(process_.recording.clock.to_nanos(news.time));
  }
}

template <class Range, class Call>
void ThreadStream::visit_open(const Range& range, const Call& call) {
  const wire::ThreadMemory& memory = shared();
  if (!thread_ || memory.serial.load(std::memory_order_acquire) != thread_->serial()) return;
  process_.annotations.refresh();
  const auto copy_of = [](const auto& entries, uint32_t count) {
    return std::vector(entries.begin(), entries.begin() + std::min<size_t>(count, entries.size()));
  };
  const std::vector<wire::OpenCall> calls =
      copy_of(memory.calls, memory.call_count.load(std::memory_order_acquire));
  const std::vector<wire::OpenRange> ranges = copy_of(memory.ranges, memory.range_count());
  const std::vector<wire::functions::OpenFunction> functions =
      copy_of(memory.open_functions, memory.function_count());
  if (calls.empty() && ranges.empty() && functions.empty()) return;
  process_.recording.clock.sync();

  // Innermost first, which is the order in which they would have ended.
  for (size_t i = calls.size(); i-- > 0;) {
    const wire::OpenCall& open = calls[i];
    const bool is_steady = open.head.bits == memory.calls[i].head.bits && open.start == memory.calls[i].start;
    const bool has_ended = open.start == last_start_ && open.head.bits == last_call_.bits;
    if (is_steady && !has_ended && open.head.kind() == Kind::call) {
      call(wire::Call{open.head, open.start, open.start, {open.first_value}});
    }
  }
  for (size_t i = ranges.size(); i-- > 0;) {
    const wire::OpenRange& open = ranges[i];
    const bool is_detailed = open.head.kind() == Kind::detailed_range;
    const wire::Details details = is_detailed ? open.details : wire::Details{};
    const std::string text(
        std::string_view(memory.text.data(), memory.text.size())
            .substr(std::min<size_t>(open.text_offset, memory.text.size()), details.text_size()));
    const bool is_steady =
        open.head.bits == memory.ranges[i].head.bits && open.start == memory.ranges[i].start;
    // It may have ended while the probes rested.
    if (process_.recording.clock.to_nanos(open.start) < process_.recording.awake_since) continue;
    if (is_steady && open.start != last_start_ && (is_detailed || open.head.kind() == Kind::range)) {
      range(wire::Annotation{open.head, open.start, 0, details}, text);
    }
  }
  for (size_t i = functions.size(); i-- > 0;) {
    const wire::functions::OpenFunction& open = functions[i];
    const bool is_steady =
        open.head.bits == memory.open_functions[i].head.bits && open.start == memory.open_functions[i].start;
    if (is_steady && open.start != last_start_ && open.head.kind() == Kind::range) {
      range(wire::Annotation{open.head, open.start}, "");
    }
  }
}

void ThreadStream::list_open(OpenByTrack& open) {
  std::vector<trace::Writer::Open>& spans = open[track_];
  visit_open(
      [&](const wire::Annotation& range, std::string_view text) {
        if (auto span = process_.annotations.as_open(range, text)) spans.push_back(std::move(*span));
      },
      [&](const wire::Call& call) {
        if (call.head.aux() == static_cast<uint32_t>(wire::CallType::mpi)) {
          return spans.push_back(process_.parallel.mpi.as_open(call));
        }
        spans.push_back({process_.annotations.label(call.head).type,
                         process_.recording.clock.to_nanos(call.start),
                         process_.annotations.name_of(call.head),
                         {call.values[0]}});
      });
}

void ThreadStream::finish(trace::Nanos end, bool by_exec) {
  visit_open(
      [&](wire::Annotation range, std::string_view text) {
        range.head =
            wire::Head::make(Kind::detailed_range, range.head.aux(), range.head.count(), range.head.name());
        process_.annotations.add_range(range, text, track_, end, trace::unfinished);
      },
      [&](const wire::Call& call) {
        const bool is_exec = call.head.aux() == static_cast<uint32_t>(wire::CallType::os_exec);
        add_call(call, end, by_exec && is_exec ? 0 : trace::unfinished);
      });
  write_counted_calls(end);
  report_stalls();
}

}  // namespace timeloom::record
