// Statistics that can be merged, which summary mode keeps in place of events.
#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/log_cells.h"

namespace timeloom::trace {

// Of durations. All is exact but the quantiles, which are within 1%.
struct Tally {
  uint64_t count = 0;
  uint64_t total = 0;
  uint64_t min = UINT64_MAX;
  uint64_t max = 0;
  Uint128 squares = 0;
  uint32_t first_cell = 0;
  std::vector<uint64_t> cells;

  void add(uint64_t value) {
    ++count;
    total += value;
    min = std::min(min, value);
    max = std::max(max, value);
    squares += Uint128{value} * value;
    ++cell(log_cells::cell_of(value));
  }
  void merge(const Tally& other);
  // It keeps its memory.
  void clear();

  // The value at this rank, from 0.
  uint64_t at_rank(uint64_t rank) const;

  std::string histogram() const;
  // Throws Error if it is malformed.
  void read_histogram(std::string_view bytes);

 private:
  uint64_t& cell(uint32_t number) {
    if (number - first_cell >= cells.size()) [[unlikely]] {
      widen(number);
    }
    return cells[number - first_cell];
  }
  void widen(uint32_t number);
};

// Of real values. Those that are not finite are left out.
struct Moments {
  double count = 0;
  double sum = 0;
  double min = HUGE_VAL;
  double max = -HUGE_VAL;
  // Of the distances from the mean.
  double squares = 0;

  double mean() const { return sum / count; }
  void add(double value) {
    if (std::isfinite(value)) merge({1, value, value, value});
  }
  void merge(const Moments& other) {
    if (!(other.count > 0)) return;
    const double distance = count > 0 ? other.mean() - mean() : 0;
    squares += other.squares + distance * distance * count * other.count / (count + other.count);
    count += other.count;
    sum += other.sum;
    min = std::min(min, other.min);
    max = std::max(max, other.max);
  }
};

}  // namespace timeloom::trace
