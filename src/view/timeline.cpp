#include "view/timeline.h"

#include <algorithm>

#include "base/error.h"
#include "base/format.h"
#include "base/text.h"
#include "view/nesting.h"
#include "view/projection.h"

namespace timeloom::view {
namespace {

using trace::Interval;

constexpr uint64_t least_reduction = 16;
// In the finest levels of all digests together, which is 140 MB.
constexpr uint64_t most_digested_pieces = 3'500'000;
// A segment with no more keeps them all.
constexpr size_t few_pieces = 128;

uint64_t event_count(const trace::Run& run) {
  return run.count([](const trace::Type&) { return true; });
}

bool is_wanted(const Timeline::Request& request, const Lane& lane) {
  return lane.row < request.levels.size() && lane.level < request.levels[lane.row];
}

// A counter's value holds until the next, so its blocks are read from the band before the window on.
Interval decoded_window(const Timeline::Request& request, const Sheet& sheet, const Lane& lane) {
  const std::span<const Piece> pieces = sheet.pieces(lane, request.window);
  if (!lane.is_counter || pieces.empty()) return request.window;
  return {std::min(pieces[0].end, request.window.start) - lane.longest, request.window.end};
}

}  // namespace

Timeline::Timeline(const trace::Run& run)
    : original_(run),
      store_(run.copy()),
      reduction_(std::max(least_reduction, event_count(run) / most_digested_pieces)),
      digests_(store_.own_segments()) {}

void Timeline::build(const Check& check) {
  const auto attempt = [&](const char* what, const std::function<void()>& work) {
    try {
      work();
    } catch (const Error& error) {
      if (check) check();
      const Store::Turn turn(store_);
      notices_.push_back(text("{}: {}", what, error.what()));
    }
  };
  attempt("Some spans may be drawn over others", [&] { find_levels(store_, 0, check); });
  attempt("Wide views lack detail",
          [&] { digest_from(0, events_to_project(original_) > 0 ? 0.5 : 0.99, check); });
  attempt("Ranges are not projected onto the GPU", [&] { project(check); });
  progress_ = 1;
}

void Timeline::project(const Check& check) {
  const uint64_t count = events_to_project(original_);
  if (count == 0) return;
  if (count > most_projected_events) {
    throw Error(
        text("that joins at most {} ranges, calls and kernels. Cut a part with `timeloom export -t tloom "
             "--filter-time`.",
             group_digits(std::to_string(most_projected_events))));
  }
  trace::Run run = original_.copy();
  run.check_with(check);
  Fd file = project_ranges(run);
  {
    const Store::Turn turn(store_);
    store_.add_derived(std::move(file));
    digests_.resize(store_.directory().segments().size());
  }
  find_levels(store_, store_.own_segments(), check);
  digest_from(store_.own_segments(), 0.99, check);
}

void Timeline::digest_from(size_t first_segment, double last_progress, const Check& check) {
  const double step = (last_progress - progress_) / static_cast<double>(digests_.size() - first_segment);
  for (size_t segment = first_segment; segment < digests_.size(); ++segment) {
    std::vector<Sheet> levels = digest(static_cast<uint32_t>(segment), check);
    const Store::Turn turn(store_);
    store_.count(levels.back());
    digests_[segment] = std::move(levels);
    progress_ = progress_ + step;
  }
}

std::vector<Sheet> Timeline::digest(uint32_t segment, const Check& check) {
  std::vector<Sheet> blocks;
  const Store::Scan drawn = {
      [this](trace::TypeId type) { return store_.layers().of(type) != Layers::none; }, {}, false, check};
  store_.scan_blocks(segment, drawn, [&](BlockId id, trace::Batch&) { blocks.push_back(store_.decode(id)); });

  std::vector<std::pair<const Lane*, const Sheet*>> parts;
  size_t count = 0;
  for (const Sheet& block : blocks) {
    for (const Lane& lane : block.lanes()) parts.emplace_back(&lane, &block);
    count += block.size();
  }
  const auto key_of = [](const auto& part) { return std::pair(part.first->row, part.first->level); };
  std::ranges::stable_sort(parts, {}, key_of);
  Sheet whole;
  whole.reserve(count);
  ShiftChooser chooser;
  std::vector<Piece> lane;
  for (size_t i = 0; i < parts.size(); ++i) {
    const std::span<const Piece> pieces = parts[i].second->pieces(*parts[i].first);
    lane.insert(lane.end(), pieces.begin(), pieces.end());
    if (i + 1 < parts.size() && key_of(parts[i + 1]) == key_of(parts[i])) continue;
    sort_by_start(lane);
    chooser.add(lane);
    whole.add(*parts[i].first, lane);
    lane.clear();
  }

  std::vector<Sheet> levels;
  // With many lanes, a piece or two for each would only blur what their outline says.
  for (size_t most = std::max({count / reduction_, few_pieces, 2 * whole.lanes().size()});; most /= 4) {
    const int shift = chooser.shift_for(most);
    if (levels.empty() || shift > levels.back().shift()) {
      levels.push_back((levels.empty() ? whole : levels.back()).at(shift));
    }
    if (most / 4 < std::max<size_t>(whole.lanes().size(), 8)) return levels;
  }
}

std::optional<Timeline::Need> Timeline::gather_coarse(const Request& request, uint32_t segment,
                                                      const Visit& visit) {
  const std::vector<Sheet>& levels = digests_[segment];
  const Sheet* sheet = levels.empty() ? &store_.outline(segment) : levels.data();
  for (const Sheet& level : levels) sheet = level.shift() <= request.shift ? &level : sheet;
  Need need = {segment, sheet, {}, {}, !levels.empty()};
  const auto is_too_coarse = [&request](const Piece& piece) {
    return piece.count > 1 && (piece.end - piece.start) >> request.shift > 0;
  };
  for (const Lane& lane : sheet->lanes()) {
    if (!is_wanted(request, lane)) continue;
    const std::span<const Piece> pieces = sheet->pieces(lane, request.window);
    if (!need.is_digested || (sheet->shift() > request.shift && std::ranges::any_of(pieces, is_too_coarse))) {
      need.lanes.push_back(&lane);
    } else if (!pieces.empty()) {
      visit(lane, pieces);
    }
  }
  return need.lanes.empty() && need.is_digested ? std::nullopt : std::optional(std::move(need));
}

// Returns what it costs to decode them, in events.
uint64_t Timeline::choose_blocks(const Request& request, Need& need) {
  std::vector<Interval> windows(store_.layers().size(), Interval::nothing());
  for (const Lane* lane : need.lanes) {
    windows[store_.rows()[lane->row].layer].include(decoded_window(request, *need.sheet, *lane));
  }
  for (size_t row = 0; !need.is_digested && row < request.levels.size(); ++row) {
    if (request.levels[row] > 0) windows[store_.rows()[row].layer] = request.window;
  }
  const trace::Directory::Entries entries = store_.directory().blocks(need.segment);
  // Finding its blocks and names costs something too.
  uint64_t cost = 2000;
  for (uint32_t block = 0; block < entries->size(); ++block) {
    const auto& [type, count, time] = (*entries)[block];
    const uint32_t layer = store_.layers().of(type);
    if (layer == Layers::none || !windows[layer].overlaps(time)) continue;
    need.blocks.push_back({need.segment, block});
    cost += store_.is_cached(need.blocks.back()) ? count / 8 : count + 100;
  }
  return cost;
}

void Timeline::gather_fine(const Request& request, const Need& need, const Visit& visit) {
  const auto key_of = [](const Lane* lane) { return std::pair(lane->row, lane->level); };
  for (const BlockId id : need.blocks) {
    const std::shared_ptr<const Sheet> sheet = store_.cached(id);
    for (const Lane& lane : sheet->lanes()) {
      // The lanes of a digest are in this order.
      if (need.is_digested ? !std::ranges::binary_search(need.lanes, key_of(&lane), {}, key_of)
                           : !is_wanted(request, lane)) {
        continue;
      }
      if (const auto pieces = sheet->pieces(lane, request.window); !pieces.empty()) visit(lane, pieces);
    }
  }
}

void Timeline::gather_earlier_values(const Request& request, const Visit& visit) {
  std::set<size_t> lacking;
  for (size_t row = 0; row < request.levels.size(); ++row) {
    if (request.levels[row] > 0 && store_.layers()[store_.rows()[row].layer].kind == LayerKind::counter) {
      lacking.insert(row);
    }
  }
  // A file's segments are in order of time. Where ranks share a row, any of their values will do.
  for (size_t segment = digests_.size(); segment-- > 0 && !lacking.empty();) {
    if (digests_[segment].empty() ||
        store_.directory().segments()[segment].time.end >= request.window.start) {
      continue;
    }
    const Sheet& sheet = digests_[segment].back();
    for (const Lane& lane : sheet.lanes()) {
      if (lane.is_counter && lacking.erase(lane.row) > 0) visit(lane, sheet.pieces(lane).last(1));
    }
  }
}

uint64_t Timeline::gather(const Request& request, const Visit& visit) {
  gather_earlier_values(request, visit);
  std::vector<Need> needs;
  uint64_t cost = 0;
  // Where it is plainly too much, the blocks are not even listed.
  const uint64_t most_counted = std::max<uint64_t>(request.effort, 1) * 16;
  for (uint32_t segment = 0; segment < digests_.size(); ++segment) {
    if (!store_.directory().segments()[segment].time.overlaps(request.window)) continue;
    std::optional<Need> need = gather_coarse(request, segment, visit);
    if (!need) continue;
    if (cost <= most_counted) cost += choose_blocks(request, *need);
    needs.push_back(std::move(*need));
  }
  for (const Need& need : needs) {
    if (cost <= request.effort) {
      gather_fine(request, need, visit);
      continue;
    }
    for (const Lane* lane : need.lanes) {
      if (const auto pieces = need.sheet->pieces(*lane, request.window); !pieces.empty()) {
        visit(*lane, pieces);
      }
    }
  }
  return cost <= request.effort ? 0 : cost;
}

}  // namespace timeloom::view
