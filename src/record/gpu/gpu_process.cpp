#include "record/gpu/gpu_process.h"

#include "base/format.h"
#include "base/text.h"
#include "record/device_records.h"
#include "record/gpu/problems.h"
#include "trace/standard_types.h"

namespace timeloom::record {
namespace {

namespace gpu = wire::gpu;
using trace::Nanos;
using trace::number;
using trace::TypeId;

uint64_t id_or_zero(uint64_t id) { return id == gpu::no_id || id == UINT64_MAX ? 0 : id; }

std::string_view overhead_name(uint32_t kind) {
  constexpr std::array names = {
      "Compilation",         "Flushing CUPTI's buffers", "Instrumentation",
      "CUPTI's resources",   "Loading a module",         "Loading a function",
      "Command buffer full", "Waiting for a buffer",     "Starting to trace unified memory"};
  return kind != 0 && kind >> 16 < names.size() ? names[kind >> 16] : "Other overhead";
}

trace::Type with_column(trace::Type type, trace::Column column) {
  type.columns.push_back(std::move(column));
  return type;
}

}  // namespace

const Vendor nvidia = {
    .source = "cuda",
    .held_back = "CUDA records that CUPTI still held",
    .lost =
        "CUDA calls and GPU work from {} on may be missing: CUPTI still held them when a process "
        "was killed, crashed or ran another program, or CUPTI stopped. It hands them over every "
        "--cuda-flush-interval, but not from behind an unfinished kernel."};

struct GpuProcess::Types {
  // Work that a graph replays has one column more.
  struct OfWork {
    TypeId plain;
    TypeId replayed;

    OfWork(trace::Writer& writer, const trace::Type& type)
        : plain(writer.declare(type)), replayed(writer.declare(trace::with_capture_ranges(type))) {}
    TypeId with(trace::StackId ranges) const { return ranges == trace::StackId::none ? plain : replayed; }
  };

  trace::Writer& writer;
  const char* source;
  OfWork kernel{writer, trace::kernel_type(source, false)};
  OfWork collective{writer, trace::kernel_type(source, true)};
  OfWork copy{writer, trace::copy_type(source)};
  OfWork fill{writer, trace::fill_type(source)};
  TypeId peer_copy = writer.declare(with_column(trace::with_capture_ranges(trace::copy_type(source)),
                                                {"peer_device", trace::ColumnKind::integer}));
  TypeId graph = writer.declare(trace::graph_type(source));
  TypeId wait = writer.declare(trace::synchronization_type(source));
  TypeId event = writer.declare(trace::event_record_type(source));
  TypeId host_fault = writer.declare(trace::page_fault_type(source, false));
  TypeId device_fault = writer.declare(trace::page_fault_type(source, true));
  TypeId allocation = writer.declare(trace::allocation_type(source));
  TypeId pool = writer.declare(trace::memory_pool_type(source));
  TypeId overhead = writer.declare(trace::overhead_type(source == nvidia.source ? "cupti" : source));
};

GpuProcess::GpuProcess(const Vendor& vendor, Recording& recording, Devices& devices, trace::TrackId process,
                       ProcessMemory& memory, Threads& threads, Annotations& annotations)
    : vendor_(vendor),
      recording_(recording),
      devices_(devices),
      process_(process),
      threads_(threads),
      annotations_(annotations),
      types_(std::make_shared<Types>(Types{recording.writer, vendor.source})),
      queues_(recording, devices, process),
      nodes_(recording, memory, annotations),
      checks_(recording, process, vendor.source),
      names_(gpu::name_slots) {}

bool GpuProcess::add(wire::Head head, const uint64_t* words, std::string_view text) {
  using namespace wire::gpu;
  text_ = text;
  return take_one_of<ApiCall, Kernel, Copy, Fill, Wait, EventRecord, GraphLaunch, PageFault, Allocation,
                     PoolChange, Overhead, KernelName, Node, Progress, ClockPair, Device, Context, Stream,
                     ResourceName, CounterNames, KernelCounters, Session, Trouble>(
      head, words, [this](const auto& record) { take(record); });
}

void GpuProcess::take(const gpu::Session& record) {
  recording_.writer.edit_track(process_)
      .attributes.set("cupti", text_)
      .set("cupti_version", static_cast<int64_t>(record.version));
  devices_.offer_library(std::string(text_));
}

void GpuProcess::take(const gpu::Trouble& record) {
  trace::Diagnostic problem = describe(record.problem, record.code, text_.substr(0, 1000));
  problem.track = process_;
  problem.time = {recording_.clock.last_sync(), recording_.clock.last_sync()};
  recording_.report_now(problem);
  if (record.problem == gpu::Problem::fatal_error || record.problem == gpu::Problem::displaced) {
    is_running_ = false;
  }
}

void GpuProcess::take(const gpu::Progress& record) {
  const Nanos until = static_cast<Nanos>(std::min<uint64_t>(record.complete_until, trace::time_limit)) -
                      recording_.clock.origin();
  if (!incomplete_from_) is_running_ = true;
  incomplete_from_ = std::max(until, incomplete_from_.value_or(until));
  answered_ = record.request;
  was_caught_up_ = record.state == gpu::Progress::none_held_back;
  queues_.settle_devices();
  if (record.state == gpu::Progress::last) {
    is_running_ = false;
    incomplete_from_.reset();
  }
  threads_.keep_those_ended_after(incomplete_from_.value_or(trace::time_limit));
}

void GpuProcess::take(const gpu::KernelName& record) {
  const auto name = std::make_shared<Name>(Name{trace::demangle_kernel(text_)});
  name->is_collective = trace::is_collective_kernel(name->text.full);
  names_[record.slot % names_.size()] = name;
}

const std::array<trace::StringId, 3>& GpuProcess::ids_of(Name& name) {
  trace::Writer& writer = recording_.writer;
  if (std::exchange(name.segment, writer.segment()) != writer.segment()) {
    name.ids = {writer.intern(name.text.full), writer.intern(name.text.base),
                writer.intern(name.text.mangled)};
  }
  return name.ids;
}

void GpuProcess::take(const gpu::ApiCall& record) {
  const std::optional<Interval> time =
      checks_.time_of(record.start, record.end, record.call.bits + record.correlation);
  if (!time || record.call.kind() != wire::Kind::call) return;
  const Label label = annotations_.label(record.call);
  const std::array<uint64_t, 3> values = {record.correlation, record.result};
  recording_.add(label.type, {threads_.track_of(record.tid), time->start, time->end, label.name},
                 values.data());
  launches_.add_call(record.correlation, time->start);
}

void GpuProcess::check_launch(Interval time, std::optional<Nanos> launch) {
  if (!launch) return checks_.count(RecordChecks::without_launch, time);
  if (const Nanos early = *launch - time.start; early > 0 && early <= ClockCorrection::largest) {
    checks_.count(RecordChecks::before_launch, time);
    correction_.need(time.start, early);
  }
}

// The device lags behind the host. So work that was launched in a capture window is kept whole, however late.
template <class Make>
void GpuProcess::add_work(const gpu::Work& work, uint64_t identity, const Make& make) {
  const std::optional<Interval> found = checks_.time_of(work.start, work.end, identity + work.place.stream);
  if (!found) return;
  const auto write = [this, time = *found, place = work.place, make](std::optional<Nanos> launch) {
    const bool is_whole = launch && !recording_.capture.overlapping({*launch, *launch}).empty();
    if (!is_whole && recording_.capture.overlapping(time).empty()) return;
    const Made made = make();
    const trace::Event event = {queues_.find(place), time.start, time.end, made.name};
    is_whole ? recording_.add_whole(made.type, event, made.values.data())
             : recording_.add(made.type, event, made.values.data());
  };
  // The driver migrates unified memory by itself.
  if (work.correlation == 0) return write(std::nullopt);
  if (const std::optional<Nanos> launch = launches_.start_of(work.correlation)) {
    check_launch(*found, launch);
    write(launch);
  } else if (recording_.capture.holds(found->start, found->end)) {
    write(std::nullopt);
    launches_.wait_for(work.correlation, [this, time = *found](auto start) { check_launch(time, start); });
  } else {
    launches_.wait_for(work.correlation, [this, time = *found, write](auto start) {
      check_launch(time, start);
      write(start);
    });
  }
}

void GpuProcess::add_on_queue(const gpu::Work& work, uint64_t identity, const Made& made) {
  const std::optional<Interval> time = checks_.time_of(work.start, work.end, identity + work.correlation);
  if (!time || recording_.capture.overlapping(*time).empty()) return;
  recording_.add(made.type, {queues_.find(work.place), time->start, time->end, made.name},
                 made.values.data());
}

void GpuProcess::take(const gpu::Kernel& record) {
  const std::shared_ptr<Name>& slot = names_[record.name_slot % names_.size()];
  if (!slot) return;
  add_work(record.work, record.node << 8, [this, record, name = slot] {
    const auto& [full, base, mangled] = ids_of(*name);
    const trace::StackId ranges = nodes_.ranges_of(record.node);
    const auto& size = record.grid_and_block;
    return Made{(name->is_collective ? types_->collective : types_->kernel).with(ranges),
                full,
                {record.work.correlation, number(base), number(mangled), size[0], size[1], size[2], size[3],
                 size[4], size[5], record.registers, record.static_shared, record.dynamic_shared,
                 record.local_per_thread, record.node, number(ranges)}};
  });
}

void GpuProcess::take(const gpu::Copy& record) {
  add_work(record.work, (record.node ^ record.address) << 8, [this, record] {
    const trace::StackId ranges = nodes_.ranges_of(record.node);
    const bool is_migration = record.kind >= gpu::Copy::to_device;
    return Made{record.peer != gpu::no_id ? types_->peer_copy : types_->copy.with(ranges),
                recording_.writer.intern(trace::copy_kind(record.kind)),
                {record.work.correlation, record.bytes, intern(trace::memory_kind(record.source_memory)),
                 intern(trace::memory_kind(record.destination_memory)), record.address,
                 is_migration ? intern(trace::migration_cause(record.cause)) : 0, record.node, number(ranges),
                 record.peer}};
  });
}

void GpuProcess::take(const gpu::Fill& record) {
  add_work(record.work, record.node << 8, [this, record] {
    const trace::StackId ranges = nodes_.ranges_of(record.node);
    return Made{types_->fill.with(ranges),
                recording_.writer.intern("memset"),
                {record.work.correlation, record.bytes, intern(trace::memory_kind(record.memory)),
                 record.value, record.node, number(ranges)}};
  });
}

void GpuProcess::take(const gpu::GraphLaunch& record) {
  add_work(record.work, record.executable << 8, [this, record] {
    return Made{types_->graph,
                recording_.writer.intern(text("Graph {}", record.executable)),
                {record.work.correlation, 0, record.executable}};
  });
}

void GpuProcess::take(const gpu::Wait& record) {
  add_on_queue(record.work, record.kind,
               {types_->wait,
                recording_.writer.intern(trace::synchronization_kind(record.kind)),
                {record.work.correlation, id_or_zero(record.event), id_or_zero(record.event_use)}});
}

void GpuProcess::take(const gpu::EventRecord& record) {
  const auto write = [this, record](std::optional<Nanos> time) {
    if (!time) return checks_.count(RecordChecks::without_launch, {0, recording_.clock.last_sync()});
    if (recording_.capture.overlapping({*time, *time}).empty()) return;
    const std::array values = {uint64_t{record.correlation}, id_or_zero(record.event),
                               id_or_zero(record.event_use)};
    recording_.add(types_->event,
                   {queues_.find(record.place), *time, *time, recording_.writer.intern("Event record")},
                   values.data());
  };
  const std::optional<Nanos> time = launches_.start_of(record.correlation);
  time ? write(time) : launches_.wait_for(record.correlation, write);
}

void GpuProcess::take(const gpu::PageFault& record) {
  if (record.work.place.device != gpu::no_id) {
    return add_on_queue(
        record.work, record.address,
        {types_->device_fault, recording_.writer.intern("Page fault"), {record.address, record.value}});
  }
  const std::optional<Interval> time = checks_.time_of(record.work.start, record.work.end, record.address);
  if (!time) return;
  const std::array<uint64_t, 2> values = {record.address, 1};
  recording_.add(types_->host_fault,
                 {process_, time->start, time->start, recording_.writer.intern(text("0x{:X}", record.value))},
                 values.data());
}

void GpuProcess::take(const gpu::Allocation& record) {
  add_on_queue(
      record.work, record.address + record.is_release,
      {types_->allocation,
       recording_.writer.intern(record.is_release != 0 ? trace::release_name : trace::allocation_name),
       {record.work.correlation, record.address, record.bytes, intern(trace::memory_kind(record.memory)),
        record.pool}});
}

void GpuProcess::take(const gpu::PoolChange& record) {
  constexpr std::array changes = {"Pool changed", "Pool created", "Pool destroyed", "Pool trimmed"};
  add_on_queue(record.work, record.address + record.change,
               {types_->pool,
                recording_.writer.intern(changes[record.change < changes.size() ? record.change : 0]),
                {record.work.correlation, record.address, record.bytes, record.used_bytes}});
}

void GpuProcess::take(const gpu::Overhead& record) {
  // One with no times costs no table anything.
  if (record.start == 0 || record.end < record.start) return;
  const std::optional<Interval> time = checks_.time_of(record.start, record.end, record.kind + record.tid);
  if (!time) return;
  const uint64_t no_values = 0;
  recording_.add(types_->overhead,
                 {record.tid != 0 ? threads_.track_of(record.tid) : process_, time->start, time->end,
                  recording_.writer.intern(overhead_name(record.kind))},
                 &no_values);
}

void GpuProcess::take(const gpu::CounterNames& record) {
  counters_.clear();
  for (const std::string_view line : split(text_, '\n')) {
    const std::vector<std::string_view> fields = split(line, '\t');
    if (fields.size() != 2 || counters_.size() == std::min<size_t>(record.count, gpu::max_counters)) break;
    counters_.push_back({std::string(fields[0]), trace::ColumnKind::real, std::string(fields[1])});
  }
  trace::Type type = trace::counters_type(vendor_.source, counters_);
  // CUPTI's names end in what they are of all the units: a sum, or a mean, a ratio or a rate.
  for (const trace::Column& counter : counters_) {
    const bool is_mean = &vendor_ == &nvidia ? !counter.name.ends_with(".sum") : counter.unit == "%";
    if (is_mean) type.attributes.set(counter.name, "mean");
  }
  counters_type_ = recording_.writer.declare(type);
}

void GpuProcess::take(const gpu::KernelCounters& record) {
  const std::shared_ptr<Name>& name = names_[record.name_slot % names_.size()];
  if (!name || !counters_type_ || text_.size() != counters_.size() * sizeof(double)) return;
  const auto& [full, base, mangled] = ids_of(*name);
  std::array<uint64_t, 3 + gpu::max_counters> values = {record.correlation, number(base), number(mangled)};
  std::memcpy(&values[3], text_.data(), text_.size());
  const Nanos time = recording_.clock.to_nanos(record.time);
  recording_.add(*counters_type_, {threads_.track_of(record.tid), time, time, full}, values.data());
}

void GpuProcess::checkpoint(Nanos now) {
  checks_.report();
  for (const trace::ClockPair pair : correction_.take(incomplete_from_.value_or(trace::time_limit))) {
    queues_.use_own_clock();
    recording_.writer.add_clock_pair(process_, pair);
  }
  // If the recorder is killed too, this is how the file says from when records are missing.
  std::vector<trace::Writer::Open> open;
  if (incomplete_from_) {
    open.push_back({types_->overhead, *incomplete_from_, vendor_.held_back});
  }
  recording_.set_open(process_, std::move(open), now);
}

void GpuProcess::finish(Nanos end, bool by_exec) {
  // The probe flushes just before an exec.
  if (by_exec && is_running_ && was_caught_up_) incomplete_from_.reset();
  launches_.give_up_waiting();
  if (const std::optional<Nanos> from = std::exchange(incomplete_from_, std::nullopt);
      from && !recording_.capture.overlapping({*from, std::max(*from, end)}).empty()) {
    recording_.report({.name = "gpu_records_lost",
                       .message = text(fmt::runtime(vendor_.lost),
                                       readable_time(std::max<Nanos>(*from - recording_.zero, 0))),
                       .affects = vendor_.source,
                       .track = process_,
                       .time = {*from, std::max(*from, end)}});
  }
  checkpoint(end);
}

}  // namespace timeloom::record
