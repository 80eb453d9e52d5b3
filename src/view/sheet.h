// Events as they are drawn, at some level of detail.
//
// At a level with the shift s, time is cut into cells of 2^s nanoseconds. Events that are shorter than a cell
// and start in the same one merge into a band, and longer ones stay as they are. So a lane has at most two
// pieces for each cell, whatever it holds, and no event is ever left out. Cells of coarser levels hold whole
// cells of finer ones, so any level can be made from any finer one.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "trace/model.h"

namespace timeloom::view {

// One event, or a band of them. A band has the name and the paint of its longest.
struct Piece {
  trace::Nanos start = 0;
  trace::Nanos end = 0;
  trace::StringId name{};
  uint32_t count = 1;
  // The busy nanoseconds, or a counter's last value.
  float amount = 0;
  // The longest duration, or a counter's extremes.
  float high = 0;
  float low = 0;
  uint16_t paint = 0;
  // In its block.
  uint16_t index = 0;
};

// One level of nesting of one row.
struct Lane {
  uint32_t row = 0;
  uint8_t level = 0;
  bool is_counter = false;
  uint32_t first = 0;
  uint32_t count = 0;
  trace::Nanos longest = 0;
};

// Deeper spans are drawn at this level.
inline constexpr size_t deepest_level = 255;
// A sheet with this shift has every event.
inline constexpr int exact = -1;
inline constexpr int coarsest = 62;

class Sheet {
 public:
  explicit Sheet(int shift = exact) : shift_(shift) {}

  // The pieces are in order of their start, and of a level of detail no coarser than this one.
  void add(Lane lane, std::span<const Piece> pieces);
  // For an exact sheet: some of the pieces, in any order.
  void add(Lane lane, std::span<const Piece> pieces, std::span<const uint32_t> chosen);
  void reserve(size_t pieces) { pieces_.reserve(pieces); }
  void shrink();

  int shift() const { return shift_; }
  size_t size() const { return pieces_.size(); }
  std::span<const Lane> lanes() const { return lanes_; }
  std::span<const Piece> pieces(const Lane& lane) const { return {&pieces_[lane.first], lane.count}; }
  // All that overlap the window, and perhaps a few that end before it. A counter's start with the last one
  // before.
  std::span<const Piece> pieces(const Lane& lane, trace::Interval window) const;

  Sheet at(int shift) const;

 private:
  int shift_;
  std::vector<Piece> pieces_;
  std::vector<Lane> lanes_;
};

void sort_by_start(std::span<Piece> pieces);
// Appends the pieces as they are at this shift.
void merge(std::span<const Piece> pieces, int shift, bool is_counter, std::vector<Piece>& out);

// Finds the finest level at which some lanes have few enough pieces, without trying any.
class ShiftChooser {
 public:
  void add(std::span<const Piece> lane);
  // Where no level has so few, the finest that has the fewest.
  int shift_for(size_t most_pieces) const;

 private:
  size_t count_ = 0;
  // How many pieces join the one before them first at each shift.
  std::array<size_t, 65> joining_{};
};

// Gives levels to the spans of one row, which come by rising start, and the longer of two first.
class LevelChooser {
 public:
  // Where spans nest, each lies below all that hold it. Otherwise it takes the first level with room.
  explicit LevelChooser(bool nests) : nests_(nests) {}
  uint8_t place(trace::Interval span);

 private:
  bool nests_;
  // Of the last span at each level.
  std::vector<trace::Nanos> ends_;
};

}  // namespace timeloom::view
