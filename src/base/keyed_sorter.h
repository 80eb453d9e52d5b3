#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/file.h"

namespace timeloom {

// Sorts any number of byte strings by a key, in bounded memory. Those with equal keys keep their order.
// Unlike Sorter, it takes records of any length, and packs the keys of what goes to its scratch file.
class KeyedSorter {
 public:
  using Key = std::array<int64_t, 4>;
  using Visit = std::function<void(const Key&, std::string_view)>;

  explicit KeyedSorter(size_t memory = size_t{48} << 20) : memory_(memory) {}

  void add(const Key& key, std::string_view bytes);
  // Visits every record in order, and leaves the sorter empty. The visitor must not add to it.
  void drain(const Visit& visit);

 private:
  struct Entry {
    Key key;
    uint32_t offset;
    uint32_t size;
  };
  class Piece;

  void sort();
  void spill();

  size_t memory_;
  std::vector<Entry> entries_;
  std::string bytes_;
  Fd file_;
  // Where each sorted piece ends in the file.
  std::vector<uint64_t> piece_ends_;
};

}  // namespace timeloom
