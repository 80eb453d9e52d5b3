// An entropy coder for measured numbers, such as lengths of time.
//
// Each value is split into a bin and an offset in that bin. Bins are coded by rANS and offsets are stored as
// plain bits. Bins are as wide as the column is evenly spread, so a few of them describe it, and the result
// is within a fraction of a percent of the column's entropy.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace timeloom::trace {

class BinEncoder {
 public:
  // Chooses the bins. `values` must not be empty, and must outlive the encoder. A thread may have one
  // encoder at a time.
  explicit BinEncoder(std::span<const uint64_t> values);

  size_t estimated_bytes() const { return static_cast<size_t>(bits_ / 8); }
  void encode(std::string& out) const;

 private:
  struct Bin {
    uint32_t first_cell;
    uint32_t cells;
    uint32_t count;
  };

  // Appends the cheapest bins for a stretch of cells and returns their cost in bits.
  double choose(uint32_t first_cell, uint32_t cells, double bin_cost);
  std::vector<uint32_t> frequencies() const;

  std::span<const uint64_t> values_;
  std::vector<uint32_t> below_;  // for each cell, how many values lie in earlier cells
  std::vector<Bin> bins_;
  double bits_ = 0;
};

void decode_bins(ByteReader& in, std::span<uint64_t> values);

}  // namespace timeloom::trace
