#include "record/flight/save_triggers.h"

#include "base/format.h"
#include "base/text.h"

namespace timeloom::record {
namespace {

using trace::Nanos;

constexpr Nanos second = 1'000'000'000;

}  // namespace

// How much time a size holds is not known.
SaveTriggers::SaveTriggers(FlightOptions options)
    : options_(std::move(options)), patience_(options_.time != 0 ? options_.time / 2 : second) {
  for (const SlowSpan& span : options_.slow_spans) {
    least_ = std::min(least_, span.least);
    unseen_.insert(span.name);
  }
}

std::vector<std::string> SaveTriggers::take_doubts() {
  std::vector<std::string> doubts;
  for (const std::string& name : std::exchange(unseen_, {})) {
    doubts.push_back(text("Nothing named \"{}\" has been seen so far, so --save-on may never fire for it.{}",
                          name, suggestion(name, {seen_.begin(), seen_.end()})));
  }
  return doubts;
}

void SaveTriggers::see(std::string_view name, trace::Interval time, bool is_open) {
  constexpr size_t most_seen = 1000, longest_seen = 200;
  if (const auto found = unseen_.find(name); found != unseen_.end()) unseen_.erase(found);
  if (!unseen_.empty() && seen_.size() < most_seen && name.size() < longest_seen && !seen_.contains(name)) {
    seen_.emplace(name);
  }
  for (const SlowSpan& span : options_.slow_spans) {
    const Nanos overdue_at = time.start + span.least;
    if (span.name != name || time.end < overdue_at || overdue_at <= last_save_) continue;
    std::string reason = text("\"{}\" took over {}", name, readable_time(span.least));
    is_open ? arm(std::move(reason), time.start + patience_) : fire(std::move(reason), time.end);
  }
}

// What came just after the cause is worth seeing too.
void SaveTriggers::fire(std::string reason, Nanos time) {
  arm(std::move(reason), time + std::min(second / 4, patience_ / 4));
}

void SaveTriggers::arm(std::string reason, Nanos due) {
  if (!options_.is_on() || is_used_up()) return;
  if (reason_.empty()) reason_ = std::move(reason);
  due_ = std::min(due_, std::max(due, last_save_ + patience_));
}

std::optional<std::string> SaveTriggers::take_due(Nanos now) {
  if (now < due_) return std::nullopt;
  due_ = trace::time_limit;
  last_save_ = now;
  ++saves_;
  return std::exchange(reason_, {});
}

}  // namespace timeloom::record
