// Gives the pieces of any rows in any window, at a cost that follows the pixels and not the events.
//
// Each segment has three kinds of detail. Its outline comes from its summary, and is there at once. Its
// digest is made by build(), and has a few levels, the finest with a small share of its events. Anything
// finer is decoded from the blocks when it is asked for, and those are few, since the window is then narrow.
#pragma once

#include <atomic>

#include "view/store.h"

namespace timeloom::view {

class Timeline {
 public:
  struct Request {
    trace::Interval window;
    int shift = 0;
    // By row: how many of its levels are wanted.
    std::vector<uint32_t> levels;
    // How many events it may decode before it makes do with coarser pieces.
    uint64_t effort = 0;
  };
  // The pieces are in order, but a lane may be visited several times.
  using Visit = std::function<void(const Lane&, std::span<const Piece>)>;

  explicit Timeline(const trace::Run& run);

  // Nests the spans, makes the digests and projects the ranges. Others may use the timeline meanwhile.
  void build(const Check& check);
  // From 0 to 1.
  double progress() const { return progress_; }

  Store& store() { return store_; }

  // These need a turn. It returns how many more events it would have had to decode for all the detail.
  uint64_t gather(const Request& request, const Visit& visit);
  // What could not be built, and why.
  const std::vector<std::string>& notices() const { return notices_; }

 private:
  // Rows that lack detail in one segment.
  struct Need {
    uint32_t segment;
    const Sheet* sheet;
    std::vector<const Lane*> lanes;
    std::vector<BlockId> blocks;
    bool is_digested;
  };

  void digest_from(size_t first_segment, double last_progress, const Check& check);
  std::vector<Sheet> digest(uint32_t segment, const Check& check);
  void project(const Check& check);
  std::optional<Need> gather_coarse(const Request& request, uint32_t segment, const Visit& visit);
  uint64_t choose_blocks(const Request& request, Need& need);
  void gather_fine(const Request& request, const Need& need, const Visit& visit);
  void gather_earlier_values(const Request& request, const Visit& visit);

  // It stays as it was opened, for copies.
  const trace::Run& original_;
  Store store_;
  // How many events make one piece in the finest level of a digest.
  uint64_t reduction_;
  // By segment, the finest level first. Empty until it is made.
  std::vector<std::vector<Sheet>> digests_;
  std::vector<std::string> notices_;
  std::atomic<double> progress_ = 0;
};

}  // namespace timeloom::view
