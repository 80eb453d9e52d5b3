#include "view/tiles.h"

#include <algorithm>

#include "base/bytes.h"

namespace timeloom::view {
namespace {

using trace::Nanos;

constexpr uint64_t quick_effort = 250'000;
constexpr uint64_t patient_effort = 5'000'000;
// Of lanes times cells. A large screen full of dense rows has a tenth of that.
constexpr size_t most_pieces = 4'000'000;
// A strip's values are in these parts of one busy track.
constexpr float strip_steps = 250;

// A call that waits is in no channel.
enum Channel : uint8_t { computing, communicating, copying, channel_count, waiting };

// The busy time in each cell of a window.
class Strip {
 public:
  Strip(trace::Interval window, int shift)
      : first_(window.start >> shift),
        shift_(shift),
        cells_(static_cast<size_t>((window.end >> shift) - first_ + 1)),
        steps_(cells_.size() + 1) {}

  void add(const Piece& piece) {
    const auto size = static_cast<Nanos>(cells_.size());
    const Nanos from = (piece.start >> shift_) - first_, to = (piece.end >> shift_) - first_;
    if (to < 0 || from >= size || piece.amount <= 0) return;
    const auto width = static_cast<double>(Nanos{1} << shift_);
    if (from == to) {
      return void(cells_[static_cast<size_t>(from)] += std::min<double>(piece.amount, width) / width);
    }
    const double share = std::min(piece.amount / static_cast<double>(piece.end - piece.start), 1.0);
    const Nanos mask = (Nanos{1} << shift_) - 1;
    if (from >= 0) {
      cells_[static_cast<size_t>(from)] += share * (1 - static_cast<double>(piece.start & mask) / width);
    }
    if (to < size) cells_[static_cast<size_t>(to)] += share * static_cast<double>(piece.end & mask) / width;
    steps_[static_cast<size_t>(std::max<Nanos>(from + 1, 0))] += share;
    steps_[static_cast<size_t>(std::min(to, size))] -= share;
  }

  // Any work at all gives at least one step.
  void put(std::string& out) const {
    put_varint(out, cells_.size());
    double level = 0;
    for (size_t i = 0; i < cells_.size(); ++i) {
      level += steps_[i];
      put_varint(out, std::max<uint64_t>(std::lround(std::max(cells_[i] + level, 0.0) * strip_steps),
                                         cells_[i] > 0 ? 1 : 0));
    }
  }

 private:
  Nanos first_;
  int shift_;
  std::vector<double> cells_;
  // Changes of a level that holds for whole cells.
  std::vector<double> steps_;
};

void put_lane(const std::vector<Piece>& pieces, const TileRequest& request, Looks* looks, std::string& out) {
  put_varint(out, pieces.size());
  Nanos previous = request.window.start;
  for (const Piece& piece : pieces) {
    const Nanos length = piece.end - piece.start;
    put_varint(out, zigzag(piece.start - std::exchange(previous, piece.start)));
    put_varint(out, static_cast<uint64_t>(length));
    put_varint(out, piece.count);
    if (looks == nullptr) {
      out.append(bytes_of(piece.amount)).append(bytes_of(piece.low)).append(bytes_of(piece.high));
      continue;
    }
    put_varint(out, looks->of(piece, length >> request.shift >= 8));
    const float room = static_cast<float>(piece.count > 1 ? std::max(length, Nanos{1} << request.shift)
                                                          : std::max<Nanos>(length, 1));
    put_varint(out, static_cast<uint64_t>(std::clamp(piece.amount / room, 0.0F, 1.0F) * 100));
  }
}

void check_limits(const TileRequest& request, const Store& store) {
  const auto [start, end] = request.window;
  if (request.shift < 0 || request.shift > coarsest || start < -trace::time_limit ||
      end > trace::time_limit || end < start || (end - start) >> request.shift > most_cells) {
    throw wrong_call(text("a window must run forwards, and have at most {} cells.", most_cells));
  }
  size_t lanes = request.groups.size();
  for (const auto& [row, levels] : request.rows) {
    if (row >= store.rows().size()) throw wrong_call(text("there is no row {}.", row));
    lanes += std::min(levels, store.rows()[row].levels);
  }
  if (request.rows.size() + request.groups.size() > most_tile_rows ||
      lanes * static_cast<size_t>((end - start) >> request.shift) > most_pieces) {
    throw wrong_call("that is more than a screen can show. Ask for fewer rows or cells.");
  }
}

}  // namespace

uint32_t Looks::of(const Piece& piece, bool has_room) {
  constexpr size_t most_named = 4000;
  constexpr size_t longest_name = 300;
  const auto key_of = [&piece](trace::StringId name) { return uint64_t{number(name)} << 16 | piece.paint; };
  if (const auto found = ids_.find(key_of(piece.name)); found != ids_.end()) return found->second;
  const trace::StringId name = has_room || ids_.size() < most_named ? piece.name : trace::StringId::empty;
  const auto [found, is_new] = ids_.try_emplace(key_of(name), ids_.size());
  if (is_new) {
    const Paint& paint = store_.paint(piece.paint);
    out_.list(shortened(store_.run().names()[name], longest_name),
              style_of(store_.run().type(paint.type), store_.layers()[store_.layers().of(paint.type)]),
              paint.color, int{paint.flags});
  }
  return found->second;
}

std::string Looks::json() { return "[" + out_.take() + "]"; }

uint64_t Tiles::put_strips(const TileRequest& request, uint64_t effort, std::string& out) {
  Store& store = timeline_.store();
  if (request.groups.empty()) return 0;
  const std::pair state(store.revision(), timeline_.progress() == 1);
  if (std::exchange(known_state_, state) != state) activities_ = activities(store);
  std::unordered_map<int64_t, std::array<std::optional<Strip>, channel_count>> strips;
  for (const int64_t group : request.groups) strips[group];
  Timeline::Request wanted = {request.window, request.shift, std::vector<uint32_t>(store.rows().size()),
                              effort};
  std::vector<std::array<decltype(strips)::mapped_type*, 4>> targets(store.rows().size());
  for (const Activity& activity : activities_) {
    for (size_t i = 0; i < activity.groups.size(); ++i) {
      const auto found = activity.groups[i] != 0 ? strips.find(activity.groups[i]) : strips.end();
      if (found == strips.end()) continue;
      targets[activity.row][i] = &found->second;
      wanted.levels[activity.row] = activity.groups[0] == all_gpus ? deepest_level + 1 : 1;
    }
  }
  std::vector<std::optional<Channel>> channels;
  const auto channel_of = [&](uint16_t paint) {
    channels.resize(std::max<size_t>(channels.size(), paint + 1));
    std::optional<Channel>& known = channels[paint];
    if (known) return *known;
    const trace::Type& type = store.run().type(store.paint(paint).type);
    if (type.has(trace::role::call) && type.has(trace::role::wait)) return known.emplace(waiting);
    const bool is_copy = type.has(trace::role::copy) || type.has(trace::role::fill);
    return known.emplace(type.has(trace::role::kernel) && type.has(trace::role::collective) ? communicating
                         : is_copy                                                          ? copying
                                                                                            : computing);
  };
  const uint64_t lacking = timeline_.gather(wanted, [&](const Lane& lane, std::span<const Piece> pieces) {
    for (auto* target : targets[lane.row]) {
      for (size_t i = 0; target != nullptr && i < pieces.size(); ++i) {
        const Channel channel = channel_of(pieces[i].paint);
        if (channel == waiting) continue;
        std::optional<Strip>& strip = (*target)[channel];
        (strip ? *strip : strip.emplace(request.window, request.shift)).add(pieces[i]);
      }
    }
  });
  for (const int64_t group : request.groups) {
    for (const std::optional<Strip>& strip : strips[group]) strip ? strip->put(out) : put_varint(out, 0);
  }
  return lacking;
}

std::string Tiles::make(const TileRequest& request) {
  Store& store = timeline_.store();
  const Store::Turn turn(store);
  check_limits(request, store);
  const uint64_t effort = request.is_patient ? patient_effort : quick_effort;
  Timeline::Request wanted = {request.window, request.shift, std::vector<uint32_t>(store.rows().size()),
                              effort};
  for (const auto& [row, levels] : request.rows) wanted.levels[row] = std::max(wanted.levels[row], levels);
  std::unordered_map<uint32_t, std::vector<std::vector<Piece>>> gathered;
  uint64_t lacking = request.rows.empty()
                         ? 0
                         : timeline_.gather(wanted, [&](const Lane& lane, std::span<const Piece> pieces) {
                             std::vector<std::vector<Piece>>& levels = gathered[lane.row];
                             levels.resize(std::max<size_t>(levels.size(), lane.level + 1));
                             merge(pieces, request.shift, lane.is_counter, levels[lane.level]);
                           });

  Looks looks(store);
  std::string body;
  std::vector<Piece> merged;
  for (const auto& [row, levels] : request.rows) {
    const bool is_counter = store.layers()[store.rows()[row].layer].kind == LayerKind::counter;
    put_varint(body, is_counter ? 1 : 0);
    put_varint(body, gathered[row].size());
    for (std::vector<Piece>& pieces : gathered[row]) {
      sort_by_start(pieces);
      merged.clear();
      merge(pieces, request.shift, is_counter, merged);
      put_lane(merged, request, is_counter ? nullptr : &looks, body);
    }
  }
  lacking = std::max(lacking, put_strips(request, effort, body));

  std::string out;
  put_varint(out, lacking == 0 ? 0 : lacking <= patient_effort ? 1 : 2);
  put_string(out, looks.json());
  return out + body;
}

}  // namespace timeloom::view
