// How long each thread ran, waited for a core, and was blocked.
#include <algorithm>
#include <set>

#include "base/format.h"
#include "report/tables/tables.h"
#include "trace/standard_types.h"

namespace timeloom::report {
namespace {

namespace state = trace::thread_state;

struct Sums {
  trace::TrackId thread{};
  uint64_t running = 0;
  uint64_t preempted = 0;
  uint64_t blocked = 0;
  uint64_t turns = 0;
  uint64_t migrations = 0;
  std::set<uint64_t> cpus;
  // An import has only the running.
  bool has_waits = false;
  bool has_migrations = false;

  void add(std::string_view name, uint64_t time, uint64_t count) {
    (name == state::running ? running : name == state::preempted ? preempted : blocked) += time;
    turns += name == state::running ? count : 0;
  }
  void add_sums(uint64_t time, uint64_t ran, uint64_t waited, uint64_t count) {
    running += ran;
    preempted += waited;
    unsplit += time;
    turns += count;
    has_waits = true;
  }
  uint64_t all_blocked() const {
    return unsplit > 0 ? unsplit - std::min(unsplit, running + preempted) : blocked;
  }

  // The length of spans that have only sums.
  uint64_t unsplit = 0;
};

// "0-3,8".
std::string list_of(const std::set<uint64_t>& cpus) {
  std::string list;
  for (const uint64_t cpu : cpus) {
    if (!cpus.contains(cpu - 1)) {
      list += text("{}{}", list.empty() ? "" : ",", cpu);
    } else if (!cpus.contains(cpu + 1)) {
      list += text("-{}", cpu);
    }
  }
  return list;
}

std::map<trace::TrackId, Sums> sum_states(Query& query) {
  std::map<trace::TrackId, Sums> by_thread;
  const trace::Interval window = query.window();
  query.scan(query.reads(), [&](trace::Batch& batch, Query::Rows rows) {
    const trace::Field cpu = batch.field("cpu"), migrated = batch.field("migrated"),
                       turns = batch.field("turns");
    const trace::Field ran = batch.field(state::running), waited = batch.field(state::preempted);
    for (const uint32_t row : rows) {
      const trace::Event& event = batch.events()[row];
      Sums& sums = by_thread[event.track];
      const std::string_view name = query.text(event.name);
      if (cpu[row] != trace::unknown_cpu && (ran[row] > 0 || name == state::running)) {
        sums.cpus.insert(cpu[row]);
      }
      if (ran) {
        sums.add_sums(static_cast<uint64_t>(event.duration()), ran[row], waited[row], turns[row]);
        continue;
      }
      sums.add(name,
               static_cast<uint64_t>(std::min(event.end, window.end) - std::max(event.start, window.start)),
               1);
      sums.migrations += migrated[row];
      sums.has_waits = sums.has_migrations = static_cast<bool>(migrated);
    }
  });
  query.scan_summaries(
      query.reads(), [&](const trace::Type& type, trace::TypeId, const trace::SummaryRow& row) {
        const auto sum_of = [&](const char* name) {
          return static_cast<uint64_t>(std::clamp(measure_of(type, row, name).sum, 0.0, 1e19));
        };
        Sums& sums = by_thread[row.track];
        if (type.column("turns")) {
          return sums.add_sums(row.tally.total, sum_of(state::running), sum_of(state::preempted),
                               sum_of("turns"));
        }
        sums.add(query.text(row.name), row.tally.total, row.tally.count);
        sums.migrations += sum_of("migrated");
        sums.has_waits = sums.has_migrations = true;
      });
  return by_thread;
}

}  // namespace

Table thread_state_summary(Query& query) {
  std::vector<Sums> all;
  for (auto& [thread, sums] : sum_states(query)) {
    sums.thread = thread;
    all.push_back(std::move(sums));
  }
  std::ranges::stable_sort(all, std::greater(), &Sums::running);
  all.resize(query.limit_rows(all.size()));
  return {{{"PID", Kind::id},
           {"TID", Kind::id},
           {"Running", Kind::tenths, "%"},
           {"Running", Kind::time},
           {"Preempted", Kind::time},
           {"Blocked", Kind::time},
           {"Switches", Kind::count},
           {"Migrations", Kind::count},
           {"Cores"},
           {"Name"}},
          [&run = query.run(), all](const RowSink& sink) {
            for (const Sums& sums : all) {
              const auto life = static_cast<double>(sums.running + sums.preempted + sums.all_blocked());
              sink({run.pid(sums.thread), run.tid(sums.thread),
                    cell_if(sums.has_waits && life > 0, 100 * static_cast<double>(sums.running) / life),
                    sums.running, cell_if(sums.has_waits, sums.preempted),
                    cell_if(sums.has_waits, sums.all_blocked()), sums.turns,
                    cell_if(sums.has_migrations, sums.migrations), list_of(sums.cpus),
                    thread_name(run, sums.thread)});
            }
          }};
}

}  // namespace timeloom::report
