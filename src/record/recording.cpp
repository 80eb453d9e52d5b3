#include "record/recording.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "base/format.h"
#include "base/text.h"
#include "record/flight/recent_file.h"
#include "record/proc.h"
#include "record/random.h"
#include "trace/secrets.h"

namespace timeloom::record {
namespace {

// The whole of the environment that a file may hold, besides the rank. docs/recording.md lists it.
constexpr std::array stored_variables = {"CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES",
                                         "ROCR_VISIBLE_DEVICES"};

trace::Attributes describe_run(const Options& options, const TickClock& clock, trace::Nanos start) {
  const int64_t wall = wall_clock_ns() - clock.now() + start;
  trace::Attributes run;
  run.set("run_id", text("{:016x}", random_word()))
      .set("boot_id", read_line("/proc/sys/kernel/random/boot_id"))
      .set("monotonic_ns", clock.origin() + start)
      .set("wall_ns", wall)
      .set("clock", clock.uses_cycles() ? "tsc" : "monotonic")
      .set("writer", "timeloom " TIMELOOM_VERSION)
      .set("command", trace::shareable_command(options.command).substr(0, 4096))
      .set("mode", options.is_summary ? "summary" : "trace")
      .set("sources", join(options.sources, ","));
  own_membership().add_to(run);
  if (!options.ranks.empty()) run.set("recorded_ranks", options.ranks);
  for (const char* name : stored_variables) {
    if (const char* value = getenv(name)) run.set(name, value);
    for (const auto& [given, value] : options.variables) {
      if (given == name) run.set(name, value);
    }
  }
  return run;
}

void discard(const std::string& /*bytes*/) {}

trace::Track describe_host() {
  utsname system{};
  uname(&system);
  trace::Track host{trace::track_kind::host, system.nodename};
  host.attributes.set("kernel", system.release)
      .set("machine", system.machine)
      .set("cpus", sysconf(_SC_NPROCESSORS_ONLN));
  return host;
}

}  // namespace

void write_window(trace::Writer& writer, trace::TrackId host, trace::Interval window) {
  writer.add(writer.declare({"timeloom", "capture", trace::Shape::span, {trace::role::capture}}),
             {host, window.start, window.end, writer.intern("capture")});
}

uint64_t count_events(const trace::Writer& writer) {
  uint64_t events = 0;
  for (const auto& [source, count] : writer.event_counts()) {
    events += source == "timeloom" || source == "thread" ? 0 : count;
  }
  return events;
}

Recording::Recording(const Options& given)
    : options(given),
      clock(given.allow_cycle_counter && cycle_counter_is_trusted()),
      writer(discard, {}),
      host(writer.add_track(describe_host())) {
  if (options.is_summary) summary.emplace(writer, host);
}

void Recording::start_file(const RecordingOptions& file, trace::Nanos start, trace::Writer::Sink sink) {
  flush_summary();
  zero = start;
  writer.start_file(std::move(sink), describe_run(options, clock, start), start,
                    file.flight.is_on() ? flight_limits(file.flight) : trace::WriterLimits());
  capture = Capture(file.capture, start);
  triggers = SaveTriggers(file.flight);
  process_count = 0;
  thread_count = writer.count_tracks(trace::track_kind::thread);
  diagnostics.clear();
  for (trace::Diagnostic diagnostic : standing) {
    diagnostic.track = host;
    diagnostic.time = {start, start};
    report(diagnostic);
  }
}

void Recording::leave_file() {
  writer.start_file(discard, {}, zero);
  capture = Capture::none();
  triggers = SaveTriggers();
}

void Recording::retire_track(trace::TrackId track) {
  if (summary) summary->close(track);
  writer.retire_track(track);
}

void Recording::flush_summary() {
  if (summary) summary->flush();
  for (const trace::Diagnostic& diagnostic : std::exchange(unwritten_, {})) {
    write_diagnostic(writer, diagnostic);
  }
}

void Recording::add_parts(trace::TypeId type, const trace::Event& event, const uint64_t* values) {
  for (const trace::Interval& window : capture.overlapping({event.start, event.end})) {
    trace::Event part = event;
    if (part.start < window.start) part.flags |= trace::began_before;
    if (part.end > window.end) part.flags |= trace::unfinished;
    part.start = std::max(part.start, window.start);
    part.end = std::min(part.end, window.end);
    add_whole(type, part, values);
  }
}

void Recording::set_open(trace::TrackId track, std::vector<trace::Writer::Open> spans, trace::Nanos now) {
  for (trace::Writer::Open& span : spans) {
    if (now - span.start >= triggers.least()) triggers.see(span.name, {span.start, now}, true);
    if (!ends_open_spans) continue;
    span.values.resize(writer.type(span.type).columns.size() + 1);
    add(span.type,
        {track, span.start, std::max(span.start, now), writer.intern(span.name), trace::unfinished},
        span.values.data());
  }
  if (ends_open_spans) spans.clear();
  const std::span<const trace::Interval> window = capture.overlapping({now, now});
  if (summary) summary->set_open(track, spans);
  if (window.empty()) spans.clear();
  for (trace::Writer::Open& span : spans) span.start = std::max(span.start, window[0].start);
  writer.set_open(track, std::move(spans));
}

void Recording::report(const trace::Diagnostic& diagnostic) {
  trace::Diagnostic placed = diagnostic;
  if (placed.track == trace::TrackId::none) placed.track = host;
  merge_diagnostic(diagnostics, placed);
  if (!summary) return write_diagnostic(writer, placed);
  placed.track = host;
  merge_diagnostic(unwritten_, placed);
}

void Recording::report_standing(const trace::Diagnostic& diagnostic) {
  merge_diagnostic(standing, diagnostic);
  report(diagnostic);
}

void Recording::report_now(trace::Diagnostic diagnostic) {
  if (diagnostic.time == trace::Interval{0, 0}) diagnostic.time = {clock.now(), clock.now()};
  report_standing(diagnostic);
  // A count is worth saying only once it is final.
  if (diagnostic.text() == diagnostic.message) say(diagnostic);
}

}  // namespace timeloom::record
