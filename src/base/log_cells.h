// Cells that cover all 64-bit values with a fixed relative width: one for each value under 128, then 64 for
// each power of two. A cell's width is a power of two, and its start a multiple of that.
#pragma once

#include <cstdint>

namespace timeloom::log_cells {

inline constexpr uint32_t per_octave = 64;
inline constexpr uint32_t count = 59 * per_octave;

inline uint32_t cell_of(uint64_t value) {
  const auto shift = static_cast<uint32_t>(63 ^ __builtin_clzll(value | 127)) - 6;
  return shift * per_octave + static_cast<uint32_t>(value >> shift);
}

constexpr uint32_t width_bits(uint32_t cell) { return cell < 2 * per_octave ? 0 : cell / per_octave - 1; }

constexpr uint64_t start_of(uint32_t cell) {
  return static_cast<uint64_t>(cell - width_bits(cell) * per_octave) << width_bits(cell);
}

}  // namespace timeloom::log_cells
