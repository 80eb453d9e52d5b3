#include "record/causal/progress.h"

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "record/functions/catalog.h"

namespace timeloom::record {

using wire::causal::Board;
using wire::causal::Point;

Progress::Progress(Board& board, const CausalOptions& options) : board_(board), options_(options) {
  for (const std::string& name : options.throughputs) wanted_.emplace(add(name), false);
  for (const auto& [first, second] : options.latencies) {
    const size_t place = add(second.empty() ? first : text("{} to {}", first, second));
    wanted_.emplace(place, true);
    if (second.empty()) continue;
    uint8_t& opens = board_.points[add(first)].opens;
    uint8_t& closes = board_.points[add(second)].closes;
    if (opens != 0 || closes != 0) {
      throw wrong_call("a point can begin only one latency, and end only one. Measure them in two runs.");
    }
    opens = closes = static_cast<uint8_t>(place + 1);
  }
}

size_t Progress::add(const std::string& name) {
  Point* point = board_.point_named(name, true);
  if (point == nullptr) throw wrong_call(text("there are over {} points. Name fewer.", Board::most_points));
  point->is_asked_for = true;
  return named_[name] = static_cast<size_t>(point - board_.points.data());
}

void Progress::adopt_functions(const FunctionCatalog& catalog) {
  for (; !named_.empty() && functions_seen_ < catalog.size(); ++functions_seen_) {
    const std::string name = catalog.name(static_cast<uint32_t>(functions_seen_));
    // A name has its parameters only if another overload is patched too.
    const auto found =
        std::ranges::find_if(named_, [&, bare = instrument::without_abi_tags(name)](const auto& entry) {
          const std::string& point = entry.first;
          return name == point || bare == point || bare.starts_with(point + "(") ||
                 point.starts_with(name + "(");
        });
    if (found != named_.end() && functions_adopted_ < board_.function_points.size()) {
      board_.function_points[functions_adopted_++] = functions_seen_ << 8 | found->second;
    }
  }
}

Progress::Readings Progress::read(trace::Nanos virtual_now) const {
  Readings readings;
  for (size_t place = 0; place < Board::most_points && board_.points[place].has_name; ++place) {
    const Point& point = board_.points[place];
    const uint64_t latest = point.latest;
    const uint64_t all = point.visits.count;
    const uint64_t balance = point.balance;
    // The count is signed, and borrows from the time.
    const auto open = static_cast<uint64_t>(static_cast<int64_t>(balance << (64 - Point::count_bits)) >>
                                            (64 - Point::count_bits));
    readings.push_back({all - ((all - latest) & Point::count_mask), latest & ~Point::count_mask,
                        balance - open + open * Point::time_word(virtual_now)});
  }
  return readings;
}

bool Progress::counts(size_t place, bool as_latency) const {
  if (options_.names_points()) return wanted_.contains({place, as_latency});
  return as_latency == (board_.points[place].begins.count > 0);
}

std::string Progress::name_at(size_t place) const {
  const auto& name = board_.points[place].name;
  return {name.data(), strnlen(name.data(), name.size())};
}

uint64_t Progress::visits_between(const Readings& before, const Readings& after) const {
  std::pair<uint64_t, uint64_t> most;
  for (size_t place = 0; place < after.size(); ++place) {
    if (!counts(place, false) && !counts(place, true)) continue;
    const uint64_t earlier = place < before.size() ? before[place].visits : 0;
    most =
        std::max(most, {after[place].visits, after[place].visits - std::min(earlier, after[place].visits)});
  }
  return most.second;
}

// From one visit to another, so that no part of a step is cut off. Latency is by Little's law.
std::vector<trace::Experiment> Progress::measure(const Readings& before, const Readings& after) const {
  std::vector<trace::Experiment> found;
  for (size_t place = 0; place < std::min(before.size(), after.size()); ++place) {
    const Reading& first = before[place];
    const Reading& last = after[place];
    if (first.visits == 0 || last.visits <= first.visits) continue;
    for (const bool is_latency : {false, true}) {
      if (!counts(place, is_latency) || (is_latency && board_.points[place].begins.count == 0)) continue;
      found.push_back(
          {.progress = name_at(place),
           .is_latency = is_latency,
           .visits = last.visits - first.visits,
           .measured = Point::time_in(is_latency ? last.area - first.area : last.latest - first.latest)});
    }
  }
  return found;
}

std::vector<std::string> Progress::complaints() const {
  std::vector<std::string> reached;
  for (size_t place = 0; place < Board::most_points && board_.points[place].has_name; ++place) {
    if (board_.points[place].visits.count > 0) reached.push_back(name_at(place));
  }
  if (!options_.names_points() && reached.empty()) {
    return {
        "The program reached no progress point. Name a range, a mark or a function that it passes again and "
        "again with --progress, add TIMELOOM_PROGRESS, or time whole runs with --runs=30."};
  }
  std::vector<std::string> found;
  for (const auto& [name, place] : named_) {
    const Point& point = board_.points[place];
    if (point.visits.count == 0) {
      found.push_back(
          text("The point \"{}\" was never reached. Give the whole name of a range or a mark, as `timeloom "
               "profile --stats=true` lists them, or of a function that `timeloom instrument --dry-run "
               "--include . PROGRAM` lists as patched, and whose calls are not inlined.{}",
               name, reached.empty() ? "" : text(" These were reached: {}.", first_few(reached))));
    } else if (counts(place, true) && point.begins.count == 0) {
      found.push_back(text(
          "\"{}\" never began, so it has no latency. Name a range, a function, or two points as BEGIN,END.",
          name));
    }
  }
  return found;
}

}  // namespace timeloom::record
