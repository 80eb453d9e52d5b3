#include "record/flight/snapshot.h"

#include "record/output_file.h"
#include "record/recording.h"
#include "trace/clock_reading.h"
#include "trace/run_copier.h"

namespace timeloom::record {

uint64_t write_snapshot(const NewOutput& from, trace::Interval window,
                        const std::vector<trace::Diagnostic>& standing, const NewOutput& to) {
  trace::Run run;
  run.add_file(from.path(), duplicate(from.fd()));
  trace::Attributes attributes = merged_attributes(run);
  for (const char* clock : {"monotonic_ns", "wall_ns"}) {
    attributes.set(clock, clock_reading(run.earliest_file(), clock) + window.start);
  }
  OutputFile output(to.fd().get());
  trace::Writer writer([](const std::string&) {}, {});
  writer.start_file([&output](std::string bytes) { output.append(std::move(bytes)); }, attributes,
                    window.start);
  trace::RunCopier copier(run, writer,
                          [&](trace::TrackId id) { return run.lifetime(id).end >= window.start; });

  bool has_windows = false;
  std::vector<uint32_t> rows;
  run.scan([](const trace::Type&) { return true; }, window,
           [&](trace::Batch& batch) {
             rows.clear();
             for (uint32_t row = 0; const trace::Event& event : batch.events()) {
               if (window.overlaps({event.start, event.end})) rows.push_back(row);
               ++row;
             }
             // Its edges are not those of anything that the program did.
             if (batch.type().has(trace::role::capture)) {
               has_windows |= !rows.empty();
               for (const uint32_t row : rows) {
                 const trace::Event& event = batch.events()[row];
                 write_window(writer, copier.any_host(),
                              {std::max(event.start, window.start), std::min(event.end, window.end)});
               }
             } else {
               copier.copy(batch, rows, window);
             }
           });
  if (!has_windows) write_window(writer, copier.any_host(), window);
  const std::vector<trace::Diagnostic> present = read_diagnostics(run, window);
  for (trace::Diagnostic diagnostic : standing) {
    if (std::ranges::count(present, diagnostic.message, &trace::Diagnostic::message) > 0) continue;
    diagnostic.track = copier.any_host();
    diagnostic.time = {window.start, window.start};
    write_diagnostic(writer, diagnostic);
  }
  writer.finish();
  if (const int code = output.flush()) throw cannot_write(to.path(), code);
  return count_events(writer);
}

}  // namespace timeloom::record
