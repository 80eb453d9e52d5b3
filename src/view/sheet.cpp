#include "view/sheet.h"

#include <algorithm>
#include <bit>
#include <tuple>
#include <utility>

namespace timeloom::view {

using trace::Nanos;

void Sheet::add(Lane lane, std::span<const Piece> pieces) {
  if (pieces.empty()) return;
  lane.first = static_cast<uint32_t>(pieces_.size());
  merge(pieces, shift_, lane.is_counter, pieces_);
  lane.count = static_cast<uint32_t>(pieces_.size() - lane.first);
  lane.longest = 0;
  for (const Piece& piece : this->pieces(lane)) {
    lane.longest = std::max(lane.longest, piece.end - piece.start);
  }
  lanes_.push_back(lane);
}

void Sheet::add(Lane lane, std::span<const Piece> pieces, std::span<const uint32_t> chosen) {
  if (chosen.empty()) return;
  lane.first = static_cast<uint32_t>(pieces_.size());
  lane.count = static_cast<uint32_t>(chosen.size());
  bool is_sorted = true;
  for (Nanos previous = INT64_MIN; const uint32_t i : chosen) {
    const Piece& piece = pieces[i];
    pieces_.push_back(piece);
    lane.longest = std::max(lane.longest, piece.end - piece.start);
    is_sorted &= std::exchange(previous, piece.start) <= piece.start;
  }
  if (!is_sorted) sort_by_start(std::span(pieces_).subspan(lane.first));
  lanes_.push_back(lane);
}

void Sheet::shrink() {
  pieces_.shrink_to_fit();
  lanes_.shrink_to_fit();
}

std::span<const Piece> Sheet::pieces(const Lane& lane, trace::Interval window) const {
  const std::span<const Piece> all = pieces(lane);
  auto first = std::ranges::lower_bound(all, window.start - lane.longest, {}, &Piece::start);
  const auto last = std::ranges::upper_bound(first, all.end(), window.end, {}, &Piece::start);
  while (first != last && first->end < window.start) ++first;
  if (lane.is_counter && first != all.begin()) --first;
  return {first, last};
}

Sheet Sheet::at(int shift) const {
  Sheet coarser(shift);
  for (const Lane& lane : lanes_) coarser.add(lane, pieces(lane));
  coarser.shrink();
  return coarser;
}

void sort_by_start(std::span<Piece> pieces) {
  if (!std::ranges::is_sorted(pieces, {}, &Piece::start)) std::ranges::stable_sort(pieces, {}, &Piece::start);
}

void merge(std::span<const Piece> pieces, int shift, bool is_counter, std::vector<Piece>& out) {
  if (shift == exact) return void(out.insert(out.end(), pieces.begin(), pieces.end()));
  const auto is_short = [shift](const Piece& piece) { return (piece.end - piece.start) >> shift == 0; };
  for (size_t i = 0; i < pieces.size();) {
    Piece band = pieces[i++];
    const Nanos cell = band.start >> shift;
    const bool can_grow = is_short(band);
    for (; can_grow && i < pieces.size() && pieces[i].start >> shift == cell && is_short(pieces[i]); ++i) {
      const Piece& next = pieces[i];
      band.end = std::max(band.end, next.end);
      band.count = static_cast<uint32_t>(std::min<uint64_t>(uint64_t{band.count} + next.count, UINT32_MAX));
      band.amount = is_counter ? next.amount : band.amount + next.amount;
      band.low = std::min(band.low, next.low);
      if (next.high > band.high) {
        std::tie(band.high, band.name, band.paint) = std::tie(next.high, next.name, next.paint);
      }
    }
    out.push_back(band);
  }
}

void ShiftChooser::add(std::span<const Piece> lane) {
  count_ += lane.size();
  for (size_t i = 1; i < lane.size(); ++i) {
    const Piece &a = lane[i - 1], &b = lane[i];
    ++joining_[std::bit_width(
        static_cast<uint64_t>((a.start ^ b.start) | (a.end - a.start) | (b.end - b.start)))];
  }
}

int ShiftChooser::shift_for(size_t most_pieces) const {
  int best = exact;
  size_t left = count_;
  for (int shift = 0; shift <= coarsest && left > most_pieces; ++shift) {
    const size_t joining = joining_[static_cast<size_t>(shift)];
    left -= joining;
    if (joining > 0) best = shift;
  }
  return best;
}

uint8_t LevelChooser::place(trace::Interval span) {
  while (!ends_.empty() && ends_.back() <= span.start) ends_.pop_back();
  const auto is_free = [&](size_t level) { return ends_[level] <= span.start; };
  size_t level = nests_ ? ends_.size() : 0;
  while (level > 0 && (is_free(level - 1) || ends_[level - 1] < span.end)) --level;
  while (level < ends_.size() && !is_free(level)) ++level;
  if (level > deepest_level) return deepest_level;
  ends_.resize(std::max(ends_.size(), level + 1));
  ends_[level] = span.end;
  return static_cast<uint8_t>(level);
}

}  // namespace timeloom::view
