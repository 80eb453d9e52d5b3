#include "report/lock_waits.h"

#include "base/sorter.h"
#include "trace/standard_types.h"

namespace timeloom::report {
namespace {

using trace::LinkEnd;
using trace::TrackId;

// The start of a release, with its stack just before it, or the end of a wait.
struct Step {
  TrackId process;
  uint64_t address;
  trace::Nanos time;
  enum Kind : uint8_t { release_stack, release, wait } kind;
  TrackId thread;
  trace::Nanos start;
  trace::StackId stack;
  auto key() const { return std::tuple(process, address, time, kind); }
};

class Locks {
 public:
  explicit Locks(const trace::Run& run) : run_(run) {}

  // The GIL is two mutexes and two conditions.
  std::optional<uint64_t> gil_holding(TrackId process, uint64_t address) {
    const auto [gil, is_new] = gils_.try_emplace(process);
    if (is_new) {
      const trace::Attributes& facts = run_.track(process).attributes;
      gil->second = {facts.integer("gil").value_or(0), facts.integer("gil_size").value_or(0)};
    }
    const auto [start, size] = gil->second;
    return address - start < size ? std::optional(start) : std::nullopt;
  }

  LockWaits& at(TrackId process, uint64_t address) {
    const std::optional<uint64_t> gil = gil_holding(process, address);
    return all.try_emplace({process, gil.value_or(address)}, process, gil.value_or(address), gil.has_value())
        .first->second;
  }
  LockWaits* find(TrackId process, uint64_t address) {
    const auto found = all.find({process, gil_holding(process, address).value_or(address)});
    return found != all.end() ? &found->second : nullptr;
  }

  std::map<std::pair<TrackId, uint64_t>, LockWaits> all;

 private:
  const trace::Run& run_;
  std::map<TrackId, std::pair<uint64_t, uint64_t>> gils_;
};

void add_steps(Query& query, Locks& locks, Sorter<Step>& steps) {
  query.scan(is_about_locks, [&](trace::Batch& batch, Query::Rows rows) {
    const trace::Type& type = batch.type();
    const trace::Field awaited = batch.field(type.link_column(trace::link_kind::wake, LinkEnd::effect));
    const trace::Field released = batch.field(type.link_column(trace::link_kind::wake, LinkEnd::cause));
    for (const uint32_t row : rows) {
      const trace::Event& event = batch.events()[row];
      const TrackId process = query.run().process_of(event.track);
      if (released[row] != 0) {
        steps.add({process, released[row], event.start, Step::release, event.track, event.start});
      }
      if (awaited[row] == 0) continue;
      // One that never ended may be a deadlock. But at Python's exit, other threads never get the GIL again.
      if (locks.gil_holding(process, awaited[row]) ? event.flags == 0 : type.has(trace::role::lock)) {
        steps.add({process, awaited[row], event.end, Step::wait, event.track, event.start});
      }
    }
  });
}

void each_stack(Query& query, bool of_releases, const std::function<void(const Step&)>& visit) {
  const auto is_wanted = [of_releases](const trace::Type& type) {
    return type.has(trace::role::call_stack) && type.column("address") &&
           (type.name == "release") == of_releases;
  };
  query.scan(is_wanted, [&](trace::Batch& batch, Query::Rows rows) {
    const trace::Field addresses = batch.field("address"), stacks = batch.stacks("stack");
    for (const uint32_t row : rows) {
      const trace::Event& event = batch.events()[row];
      visit({query.run().process_of(event.track), addresses[row], of_releases ? event.start : event.end,
             Step::release_stack, event.track, event.start, stacks.stack(row)});
    }
  });
}

}  // namespace

bool is_about_locks(const trace::Type& type) {
  return type.link_column(trace::link_kind::wake, LinkEnd::effect) ||
         type.link_column(trace::link_kind::wake, LinkEnd::cause);
}

std::vector<LockWaits> find_lock_waits(Query& query) {
  Locks locks(query.run());
  Sorter<Step> steps;
  add_steps(query, locks, steps);
  each_stack(query, true, [&steps](const Step& step) { steps.add(step); });
  Step release{};
  Step stack{};
  // A wait that timed out is the doing of the next thread to let go.
  uint64_t unblamed = 0;
  const auto blame = [&](uint64_t time) {
    LockWaits& lock = locks.at(release.process, release.address);
    lock.holders[release.thread] += time;
    if (release.stack != trace::StackId::none) lock.release_stacks[release.stack] += time;
  };
  steps.for_each([&](const Step& step) {
    if (step.process != release.process || step.address != release.address) {
      release = {step.process, step.address, -trace::time_limit};
      unblamed = 0;
    }
    if (step.kind == Step::release_stack) stack = step;
    if (step.kind == Step::release) {
      release = step;
      if (stack.thread == step.thread && stack.time == step.time) release.stack = stack.stack;
      if (unblamed > 0) blame(std::exchange(unblamed, 0));
    }
    if (step.kind != Step::wait) return;
    LockWaits& lock = locks.at(step.process, step.address);
    const auto length = static_cast<uint64_t>(step.time - step.start);
    ++lock.count;
    lock.total += length;
    lock.longest = std::max(lock.longest, length);
    lock.waiters[step.thread] += length;
    ++lock.wait_counts[step.thread];
    release.time >= step.start&& release.thread != step.thread ? blame(length) : void(unblamed += length);
  });
  each_stack(query, false, [&locks](const Step& step) {
    if (LockWaits* lock = locks.find(step.process, step.address)) {
      lock->wait_stacks[step.stack] += static_cast<uint64_t>(step.time - step.start);
    }
  });
  std::vector<LockWaits> all;
  all.reserve(locks.all.size());
  for (auto& [key, lock] : locks.all) all.push_back(std::move(lock));
  std::ranges::stable_sort(all, std::greater(), &LockWaits::total);
  return all;
}

}  // namespace timeloom::report
