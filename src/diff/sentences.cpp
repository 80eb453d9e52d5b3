#include "diff/sentences.h"

#include <algorithm>

#include "base/format.h"
#include "base/text.h"

namespace timeloom::diff {
namespace {

constexpr size_t most_named = 3;
constexpr size_t longest_name = 60;
// Whole times that differ by more are the news, even if no test explains them.
constexpr double large_difference = 1.1;

std::string time_text(double nanoseconds) { return readable_time(std::llround(nanoseconds)); }

std::string name_text(const Key& key) {
  const std::string_view name = std::string_view(key.second).substr(key.second.starts_with(':') ? 1 : 0);
  const std::string whole = printable(name.substr(0, 8 * longest_name));
  const std::string_view shown = cut_to_width(whole, longest_name);
  return text("The {} \"{}{}\"", facts_of(key.first).noun, shown, shown.size() < whole.size() ? "…" : "");
}

bool has_lengths(const Comparison& all) { return all.before.length > 0 && all.after.length > 0; }

std::string conclusion(const Comparison& all) {
  if (all.step.verdict >= Verdict::slower) {
    return text("AFTER is {}: a steady step takes about {}.", verdict_text(all.step.verdict),
                longer_text(1, std::exp(all.step.change)));
  }
  if (all.step.verdict == Verdict::with_the_rest) {
    return text("A steady step takes about {}, but that may be the machine and not the program.",
                longer_text(1, std::exp(all.step.change)));
  }
  const double medians = all.has_steps ? all.after.steady.steps.median / all.before.steady.steps.median : 1;
  if (all.step.verdict == Verdict::within_noise && std::max(medians, 1 / medians) > large_difference) {
    return text(
        "The median step of AFTER takes {}, but the steps vary too much to be sure. Record more of them, or "
        "on a quieter machine.",
        longer_text(1, medians));
  }
  const auto changed = static_cast<size_t>(std::ranges::count_if(all.changes, &Change::stands_out));
  const auto before = static_cast<double>(all.before.length);
  const auto after = static_cast<double>(all.after.length);
  const bool is_large = has_lengths(all) && all.before.is_whole && all.after.is_whole &&
                        !all.differs_in_steps() &&
                        std::max(after / before, before / after) > large_difference;
  if (changed > 0) {
    const std::string names =
        text("{} of {} changed", group_digits(std::to_string(changed)), count_of(all.changes.size(), "name"));
    if (all.step.verdict == Verdict::within_noise) {
      return text("The steady step is unchanged, but {}.", names);
    }
    return is_large ? text("AFTER took {}, and {}.", longer_text(before, after), names) : names + ".";
  }
  if (all.shift != 0) return "No change stands out, but for one that may be the machine and not the program.";
  const auto was_tested = [](const Change& change) { return change.time.verdict == Verdict::within_noise; };
  if (all.step.verdict == Verdict::too_few && std::ranges::none_of(all.changes, was_tested)) {
    return "There are too few events to tell a change from noise.";
  }
  return is_large ? text("No change stands out from the noise, though this one run took {}.",
                         longer_text(before, after))
                  : "Unchanged: no difference stands out from the noise.";
}

std::string whole_time(const Comparison& all) {
  if (!has_lengths(all)) return "The whole times cannot be compared, as a run has none.";
  const std::string times =
      text("{} before and {} after", readable_time(all.before.length), readable_time(all.after.length));
  if (!all.before.is_whole || !all.after.is_whole) {
    return text("What was recorded lasts {}, but {} is cut short, so that says nothing.", times,
                all.after.is_whole ? "BEFORE" : "AFTER");
  }
  return text("The whole run took {}: {}{}.", times,
              longer_text(static_cast<double>(all.before.length), static_cast<double>(all.after.length)),
              all.differs_in_steps() ? ", for another number of steps" : "");
}

std::string steps(const Comparison& all) {
  const report::Steps& before = all.before.steps;
  const report::Steps& after = all.after.steps;
  const std::string counts = all.differs_in_steps()
                                 ? text("BEFORE has {} and AFTER {}", count_of(before.times.size(), "step"),
                                        group_digits(std::to_string(after.times.size())))
                                 : text("Each has {}", count_of(after.times.size(), "step"));
  const std::string warm_up = before.warm_up + after.warm_up == 0
                                  ? ""
                                  : text(" Warm-up is left out: {} before, and {} after.",
                                         count_of(before.warm_up, "step"), after.warm_up);
  const std::string noise = all.step.verdict == Verdict::too_few
                                ? "They are too few to tell a change from noise."
                                : text("Noise accounts for up to {:.1f}%.",
                                       std::abs(percent_of(std::copysign(all.step.noise, all.step.change))));
  return text("{}, marked by {}.{} The median step took {} before and {} after. {}", counts, after.basis,
              warm_up, time_text(all.before.steady.steps.median), time_text(all.after.steady.steps.median),
              noise);
}

std::string about(const Comparison& all, const Change& change) {
  const bool by_step = all.differs_in_steps();
  const Measured& before = change.before;
  const Measured& after = change.after;
  const double growth = by_step ? change.step_growth : change.growth;
  const std::string name = name_text(change.key);
  const double longest = by_step ? std::max(all.before.steady.steps.median, all.after.steady.steps.median)
                                 : static_cast<double>(std::max(all.before.length, all.after.length));
  const std::string effect =
      text("{} {} in {}{}{}", time_text(std::abs(growth)), growth < 0 ? "less" : "more",
           by_step ? "a step" : "all", std::abs(growth) > longest ? ", over all threads" : "",
           change.key.first == Kind::function ? ", without what it calls" : "");
  if (change.count >= Change::came || change.key.first == Kind::function) {
    return text("{} is {}: {}.", name, verdict_text(change), effect);
  }
  std::vector<std::string> parts;
  if (change.time.verdict >= Verdict::slower) {
    parts.push_back(text("takes {} on average in place of {}",
                         time_text(after.total / static_cast<double>(after.count)),
                         time_text(before.total / static_cast<double>(before.count))));
  }
  if (change.count != Change::same) {
    parts.push_back(text("runs {} in place of {}", count_of(after.count, "time"),
                         group_digits(std::to_string(before.count))));
  }
  return text("{} {}: {}.", name, join(parts, ", and "), effect);
}

// The largest change of each kind, since a range, the wait in it and the kernel behind that tell one story.
std::vector<const Change*> largest_changes(const Comparison& all) {
  const auto size = [&all](const Change* change) {
    return std::abs(all.differs_in_steps() ? change->step_growth : change->growth);
  };
  std::map<Kind, const Change*> by_kind;
  for (const Change& change : all.changes) {
    if (!change.stands_out() || size(&change) == 0) continue;
    const Change*& largest = by_kind[change.key.first];
    if (largest == nullptr || size(&change) > size(largest)) largest = &change;
  }
  std::vector<const Change*> found(by_kind.size());
  std::ranges::transform(by_kind, found.begin(), [](const auto& entry) { return entry.second; });
  std::ranges::stable_sort(found, std::greater(), size);
  found.resize(std::min(found.size(), most_named));
  return found;
}

}  // namespace

std::string longer_text(double before, double after) {
  const double percent = 100 * (after / before - 1);
  if (std::abs(percent) < 0.05) return "the same";
  if (percent >= 100) return text("{:.1f} times as long", after / before);
  return text("{:.1f}% {}", std::abs(percent), percent > 0 ? "longer" : "less time");
}

const char* verdict_text(Verdict verdict) {
  constexpr std::array texts = {"within noise", "too few to tell", "with the rest", "slower", "faster"};
  return texts.at(static_cast<size_t>(verdict));
}

std::string verdict_text(const Change& change) {
  constexpr std::array counts = {"", "more often", "less often", "new", "gone"};
  if (change.count == Change::same) return verdict_text(change.time.verdict);
  const char* count = counts.at(change.count);
  return change.time.verdict >= Verdict::slower ? text("{}, {}", verdict_text(change.time.verdict), count)
                                                : count;
}

std::vector<std::string> sentences(const Comparison& all) {
  std::vector<std::string> said = {conclusion(all), whole_time(all)};
  if (all.has_steps) said.push_back(steps(all));
  if (all.shift != 0) {
    said.push_back(
        text("Nearly all ranges and calls on the CPU take about {}. Another clock speed or a busy neighbour "
             "does that, and so may other compiler flags. Record both again to tell.",
             longer_text(1, std::exp(all.shift))));
  }
  for (const Change* change : largest_changes(all)) said.push_back(about(all, *change));
  return said;
}

}  // namespace timeloom::diff
