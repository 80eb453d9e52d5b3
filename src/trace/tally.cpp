#include "trace/tally.h"

#include <algorithm>
#include <utility>

namespace timeloom::trace {

void Tally::widen(uint32_t number) {
  if (cells.empty()) first_cell = number;
  if (number < first_cell) cells.insert(cells.begin(), std::exchange(first_cell, number) - number, 0);
  cells.resize(std::max<size_t>(cells.size(), number - first_cell + 1));
}

void Tally::merge(const Tally& other) {
  count += other.count;
  total += other.total;
  min = std::min(min, other.min);
  max = std::max(max, other.max);
  squares += other.squares;
  for (uint32_t number = other.first_cell; const uint64_t in_cell : other.cells) cell(number++) += in_cell;
}

void Tally::clear() {
  cells.clear();
  *this = {.cells = std::move(cells)};
}

uint64_t Tally::at_rank(uint64_t rank) const {
  if (rank == 0 || rank + 1 >= count) return rank == 0 ? min : max;
  uint32_t number = first_cell;
  for (size_t i = 0; i + 1 < cells.size() && rank >= cells[i]; ++i, ++number) rank -= cells[i];
  const uint64_t middle = log_cells::start_of(number) + (uint64_t{1} << log_cells::width_bits(number)) / 2;
  return std::min(std::max(middle, min), max);
}

// Pairs of varints: how far a cell is from the one before, and its count.
std::string Tally::histogram() const {
  std::string bytes;
  uint32_t before = 0;
  for (uint32_t i = 0; i < cells.size(); ++i) {
    if (cells[i] == 0) continue;
    put_varint(bytes, first_cell + i - std::exchange(before, first_cell + i));
    put_varint(bytes, cells[i]);
  }
  return bytes;
}

void Tally::read_histogram(std::string_view bytes) {
  uint64_t number = 0;
  for (ByteReader in(bytes); !in.done();) {
    number += in.varint_up_to(log_cells::count - 1 - number);
    cell(static_cast<uint32_t>(number)) += in.varint();
  }
}

}  // namespace timeloom::trace
