// What the page needs to draw some rows in a window, in a compact form. docs/viewer.md has its layout.
#pragma once

#include "view/timeline.h"
#include "view/tree.h"

namespace timeloom::view {

inline constexpr int64_t most_cells = 16384;
inline constexpr size_t most_tile_rows = 1024;

struct TileRequest {
  trace::Interval window;
  int shift = 0;
  // Each row with how many of its levels.
  std::vector<std::pair<uint32_t, uint32_t>> rows;
  // Those that get a strip of their utilisation.
  std::vector<int64_t> groups;
  // A patient request may take some tenths of a second for detail that a quick one goes without.
  bool is_patient = false;
};

class Tiles {
 public:
  explicit Tiles(Timeline& timeline) : timeline_(timeline) {}

  // It takes a turn. Throws Error for a row that there is not, or a request beyond the limits.
  std::string make(const TileRequest& request);

 private:
  uint64_t put_strips(const TileRequest& request, uint64_t effort, std::string& out);

  Timeline& timeline_;
  std::vector<Activity> activities_;
  // The store's revision when those were found, and whether all was digested.
  std::pair<uint64_t, bool> known_state_ = {UINT64_MAX, false};
};

// The names and paints of pieces, numbered as they are met.
class Looks {
 public:
  explicit Looks(Store& store) : store_(store) {}

  // A piece with no room for a label goes without its name once there are thousands.
  uint32_t of(const Piece& piece, bool has_room);
  // An array with [name, style, color, flags] for each.
  std::string json();

 private:
  Store& store_;
  std::unordered_map<uint64_t, uint32_t> ids_;
  JsonOut out_;
};

}  // namespace timeloom::view
