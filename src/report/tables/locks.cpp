// Who waited for each lock, who held it, and where.
#include <algorithm>

#include "base/file.h"
#include "base/format.h"
#include "base/text.h"
#include "report/lock_waits.h"
#include "report/stack_totals.h"
#include "report/tables/tables.h"

namespace timeloom::report {
namespace {

using trace::Frame;
using trace::StackId;
using trace::TrackId;

// The largest few, as "a 60%, b 30%, 2 more".
std::string shares_text(const std::map<std::string, uint64_t>& shares, size_t most) {
  std::vector<std::pair<std::string, uint64_t>> sorted(shares.begin(), shares.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& share) { return share.second; });
  double all = 0;
  for (const auto& [name, amount] : sorted) all += static_cast<double>(amount);
  std::vector<std::string> parts;
  for (size_t i = 0; i < std::min(sorted.size(), most); ++i) {
    const double percent = 100 * static_cast<double>(sorted[i].second) / std::max(all, 1.0);
    parts.push_back(sorted.size() == 1 ? sorted[i].first : text("{} {:.0f}%", sorted[i].first, percent));
  }
  if (sorted.size() > most) parts.push_back(text("{} more", sorted.size() - most));
  return join(parts, ", ");
}

std::string threads_text(const trace::Run& run, const LockWaits::Shares<TrackId>& threads) {
  std::map<std::string, uint64_t> shares;
  for (const auto& [thread, amount] : threads) {
    shares[text("{} ({})", thread_name(run, thread), run.tid(thread).value_or(0))] += amount;
  }
  return shares_text(shares, 2);
}

// How surely a frame is the program's own: not of the C or C++ library or the interpreter, nor from their
// headers.
int ownership_of(Query& query, const Frame& frame) {
  const std::string_view module = module_of(query, frame);
  const std::string_view function = query.text(frame.function);
  const auto is_in = [module](const char* library) { return module.starts_with(library); };
  if ((frame.flags & Frame::python) != 0) return module == "threading.py" ? 1 : 2;
  if (std::ranges::any_of(std::array{"libc.", "libpthread", "libstdc++", "python", "libpython"}, is_in) ||
      module.empty()) {
    return 0;
  }
  return function.starts_with("std::") || function.starts_with("__gthread") ||
                 query.text(frame.file).starts_with("/usr/include/")
             ? 1
             : 2;
}

std::string site_of(Query& query, StackId stack) {
  const trace::Names& names = query.run().names();
  Frame site = names[stack];
  for (StackId id = stack; id != StackId::none && ownership_of(query, site) < 2; id = names[id].caller) {
    if (ownership_of(query, names[id]) > ownership_of(query, site)) site = names[id];
  }
  const std::string source = source_of(query, site);
  return source.empty() ? function_of(query.run().names(), site)
                        : text("{} ({})", function_of(query.run().names(), site), base_name(source));
}

std::string sites_text(Query& query, const LockWaits::Shares<StackId>& stacks) {
  std::map<std::string, uint64_t> shares;
  for (const auto& [stack, amount] : stacks) shares[site_of(query, stack)] += amount;
  return shares_text(shares, 2);
}

}  // namespace

Table lock_summary(Query& query) {
  std::vector<LockWaits> locks = find_lock_waits(query);
  double all = 0;
  for (const LockWaits& lock : locks) all += static_cast<double>(lock.total);
  locks.resize(query.limit_rows(locks.size()));
  return {{{"Time", Kind::tenths, "%"},
           {"Total Time", Kind::time},
           {"Waits", Kind::count},
           {"Avg", Kind::mean_time},
           {"Max", Kind::time},
           {"PID", Kind::id},
           {"Lock"},
           {"Waiters"},
           {"Holders"},
           {"Waited At"},
           {"Released At"}},
          [&query, all, locks = std::move(locks)](const RowSink& sink) {
            for (const LockWaits& lock : locks) {
              const auto total = static_cast<double>(lock.total);
              sink({100 * total / std::max(all, 1.0), lock.total, lock.count,
                    total / static_cast<double>(lock.count), lock.longest, query.run().pid(lock.process),
                    lock.is_gil ? std::string("GIL") : hexadecimal(lock.address),
                    threads_text(query.run(), lock.waiters), threads_text(query.run(), lock.holders),
                    sites_text(query, lock.wait_stacks), sites_text(query, lock.release_stacks)});
            }
          }};
}

Table gil_summary(Query& query) {
  struct Sums {
    TrackId thread{};
    uint64_t holding = 0;
    uint64_t without = 0;
    uint64_t waiting = 0;
    uint64_t waits = 0;
    uint64_t caused = 0;
  };
  const trace::Run& run = query.run();
  std::map<TrackId, Sums> by_thread;
  query.scan(is_sample, [&](trace::Batch& batch, Query::Rows rows) {
    const std::optional<size_t> weight = batch.type().column("weight");
    if (!weight || batch.type().columns[*weight].unit != "ns") return;
    const trace::Field weights = batch.field(weight), holds = batch.field("holds_gil");
    for (const uint32_t row : rows) {
      const TrackId thread = batch.events()[row].track;
      if (run.track(run.process_of(thread)).attributes.get("gil").empty()) continue;
      (holds[row] != 0 ? by_thread[thread].holding : by_thread[thread].without) += weights[row];
    }
  });
  for (LockWaits& lock : find_lock_waits(query)) {
    if (!lock.is_gil) continue;
    for (const auto& [thread, time] : lock.waiters) by_thread[thread].waiting = time;
    for (const auto& [thread, count] : lock.wait_counts) by_thread[thread].waits = count;
    for (const auto& [thread, time] : lock.holders) by_thread[thread].caused = time;
  }
  std::vector<Sums> all;
  for (auto& [thread, sums] : by_thread) {
    sums.thread = thread;
    if (sums.holding + sums.waiting > 0) all.push_back(sums);
  }
  std::ranges::stable_sort(all, std::greater(), &Sums::holding);
  const bool has_calls = run.count(trace::with_role(trace::role::call, "osrt")) > 0;
  return {{{"PID", Kind::id},
           {"TID", Kind::id},
           {"Holding", Kind::time},
           {"Running Without", Kind::time},
           {"Waiting", Kind::time},
           {"Waits", Kind::count},
           {"Others Waited", Kind::time},
           {"Name"}},
          [&run, all, has_calls](const RowSink& sink) {
            for (const Sums& sums : all) {
              sink({run.pid(sums.thread), run.tid(sums.thread), sums.holding, sums.without,
                    cell_if(has_calls, sums.waiting), cell_if(has_calls, sums.waits),
                    cell_if(has_calls, sums.caused), thread_name(run, sums.thread)});
            }
          }};
}

}  // namespace timeloom::report
