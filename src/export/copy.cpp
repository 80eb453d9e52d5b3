#include "export/copy.h"

#include <algorithm>

#include "base/console.h"
#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "report/query.h"
#include "trace/diagnostic.h"

namespace timeloom::exports {
namespace {

using trace::TrackId;

void require_all(const std::set<std::string>& wanted, const std::set<std::string>& present,
                 const char* noun) {
  constexpr size_t most_listed = 20;
  for (const std::string& name : wanted) {
    if (present.contains(name)) continue;
    std::vector<std::string> listed(present.begin(), present.end());
    if (listed.size() > most_listed) listed.resize(most_listed + 1), listed.back() = "...";
    throw Error(text("the trace has no {} \"{}\". It has {}.", noun, name,
                     listed.empty() ? "none" : join(listed, ", ")));
  }
}

class Copy {
 public:
  Copy(trace::Run& run, const Part& part, trace::Effort effort, const trace::Writer::Sink& sink)
      : run_(run), part_(part), writer_(sink, merged_attributes(run), {.effort = effort}) {}

  void write() {
    check_part();
    trace::RunCopier copier(run_, writer_, [this](TrackId id) { return is_kept(id); });
    uint64_t copied = 0;
    const report::Selection selection = report::select(run_, part_.time, part_.range);
    const report::Selection everything;
    const report::Settings settings;
    for (const bool of_rows : {false, true}) {
      const auto is_wanted = [&](const trace::Type& type) {
        return (type.shape == trace::Shape::row) == of_rows &&
               (part_.sources.empty() || part_.sources.contains(type.source) ||
                type.has(trace::role::diagnostic));
      };
      report::Query(run_, of_rows ? everything : selection, settings, {}, is_wanted)
          .scan(is_wanted, [&](trace::Batch& batch, report::Query::Rows rows) {
            const uint64_t count = copier.copy(batch, rows);
            if (batch.type().source != "timeloom") copied += count;
          });
    }
    for (trace::Diagnostic found : file_diagnostics(run_)) {
      found.track = copier.any_host();
      write_diagnostic(writer_, found);
    }
    writer_.finish();
    if (copied == 0 && !part_.is_all()) console::warning("the filters leave no events. Widen them.");
  }

 private:
  void check_part() const {
    std::set<std::string> sources, processes, ranks, wanted_ranks;
    for (const trace::Type& type : run_.types()) sources.insert(type.source);
    for (const trace::Track& track : run_.tracks()) {
      if (track.kind != trace::track_kind::process) continue;
      processes.insert({track.name, std::string(track.attributes.get("pid"))});
      ranks.emplace(track.attributes.get("rank"));
    }
    for (const int64_t rank : part_.ranks) wanted_ranks.insert(std::to_string(rank));
    processes.erase("");
    ranks.erase("");
    require_all(part_.sources, sources, "source");
    require_all(part_.processes, processes, "process");
    require_all(wanted_ranks, ranks, "rank");
  }

  bool is_kept(TrackId id) const {
    if (run_.process_of(id) == TrackId::none) return true;
    const trace::Track& process = run_.track(run_.process_of(id));
    return (part_.ranks.empty() || part_.ranks.contains(process.attributes.integer("rank").value_or(-1))) &&
           (part_.processes.empty() || part_.processes.contains(process.name) ||
            part_.processes.contains(std::string(process.attributes.get("pid"))));
  }

  trace::Run& run_;
  const Part& part_;
  trace::Writer writer_;
};

}  // namespace

void copy_run(trace::Run& run, const Part& part, trace::Effort effort, const trace::Writer::Sink& sink) {
  Copy(run, part, effort, sink).write();
}

}  // namespace timeloom::exports
