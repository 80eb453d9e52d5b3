// SQLite in the schema of Nsight Systems. Here are the tables that it has in another form than our events.
#include "base/format.h"
#include "export/job.h"
#include "export/sqlite/placements.h"
#include "report/stack_totals.h"
#include "trace/standard_types.h"

namespace timeloom::exports {
namespace {

using namespace sqlite;
using trace::StackId;

class Callchains {
 public:
  Callchains(Connection& connection, trace::Names& names, const char* table)
      : names_(names),
        insert_(connection.create_for_insert(table,
                                             "id!,symbol!,module!,kernelMode,thumbCode,unresolved,"
                                             "specialEntry,originalIP,unwindMethod,stackDepth!")) {}

  void add(int64_t id, StackId stack) {
    for (int64_t depth = 0; stack != StackId::none; stack = names_[stack].caller) {
      const trace::Frame& frame = names_[stack];
      const bool is_unresolved = frame.function == trace::StringId::empty;
      const trace::StringId symbol =
          is_unresolved ? names_.intern(report::function_of(names_, frame)) : frame.function;
      insert_({id,
               int64_t{number(symbol)},
               int64_t{number(frame.module)},
               (frame.flags & trace::Frame::in_kernel) != 0 ? 1L : 0L,
               0L,
               is_unresolved ? 1L : 0L,
               (frame.flags & trace::Frame::cut) != 0 ? 1L : 0L,
               static_cast<int64_t>(frame.address),
               {},
               depth++});
    }
  }

 private:
  trace::Names& names_;
  Insert insert_;
};

// A chain has the id of its sample, and those are numbered in the order of a scan.
void write_sample_chains(Connection& connection, trace::Run& run) {
  if (run.count(report::is_sample) == 0) return;
  Callchains chains(connection, run.names(), "SAMPLING_CALLCHAINS");
  int64_t id = 0;
  run.scan(report::is_sample, {}, [&](trace::Batch& batch) {
    const trace::Field stacks = batch.stacks("stack");
    for (size_t row = 0; row < batch.size(); ++row) chains.add(++id, stacks.stack(row));
  });
  connection.run("CREATE INDEX SAMPLING_CALLCHAINS_ID ON SAMPLING_CALLCHAINS (id, stackDepth)");
}

// A chain has the id of its stack. A recording has that in an event of its own, with the span of the call.
void write_call_chains(Connection& connection, trace::Run& run, const Placements& placements) {
  for (const auto& [calls, table, source] : {std::tuple("OSRT_API", "OSRT_CALLCHAINS", "osrt"),
                                             {"CUPTI_ACTIVITY_KIND_RUNTIME", "CUDA_CALLCHAINS", "cuda"}}) {
    const auto has_stack = [wanted = source](const trace::Type& type) {
      return report::is_call_with_stack(type) &&
             (type.source == wanted || type.attributes.get("call_source") == wanted);
    };
    if (run.count(has_stack) == 0 || !placements.has(calls)) continue;
    Callchains chains(connection, run.names(), table);
    std::set<StackId> written;
    run.scan(has_stack, {}, [&](trace::Batch& batch) {
      const trace::Field stacks = batch.stacks("stack");
      for (size_t row = 0; row < batch.size(); ++row) {
        if (written.insert(stacks.stack(row)).second) chains.add(stacks.integer(row), stacks.stack(row));
      }
    });
    for (const std::string& stacks : placements.tables_with(trace::role::call_stack)) {
      connection.run(text(
          "UPDATE {0} SET callchainId = s.stackId FROM {1} s WHERE s.timeloom_track = {0}.timeloom_track AND "
          "s.start = {0}.start AND s.\"end\" = {0}.\"end\"",
          calls, stacks));
    }
  }
}

void write_switches(Connection& connection, trace::Run& run, const std::vector<Place>& places) {
  const auto is_state = [](const trace::Type& type) {
    return type.has(trace::role::thread_state) && !type.column("turns");
  };
  if (run.count(is_state) == 0) return;
  Insert insert = connection.create_for_insert("SCHED_EVENTS",
                                               "start!,cpu!,isSchedIn!,globalTid,threadState,threadBlock");
  const trace::StringId running = run.names().intern(trace::thread_state::running);
  run.scan(is_state, {}, [&](trace::Batch& batch) {
    const trace::Field cpus = batch.field("cpu");
    for (size_t row = 0; row < batch.size(); ++row) {
      const trace::Event& event = batch.events()[row];
      if (event.name != running) continue;
      const int64_t thread = places[number(event.track)].global_tid;
      insert({event.start, cpus.integer(row), 1L, thread, 1L, {}});
      if ((event.flags & trace::unfinished) == 0) insert({event.end, cpus.integer(row), 0L, thread, 0L, {}});
    }
  });
}

}  // namespace

void write_sqlite(Job& job) {
  trace::Run& run = job.run;
  Connection connection(job.output);
  const std::vector<Place> places = places_of(run);
  Placements placements(connection, run, places);
  run.scan([](const trace::Type&) { return true; }, {},
           [&placements](trace::Batch& batch) { placements.add(batch); });
  write_sample_chains(connection, run);
  write_call_chains(connection, run, placements);
  write_switches(connection, run, places);
  write_facts(connection, run, places, placements.not_text());
  connection.commit();
}

}  // namespace timeloom::exports
