// Summary mode: keeps statistics for each path in place of events, and writes them as rows now and then.
//
// A range arrives at its end, after its children and before its parent is known. So each thread keeps a tree
// for each depth, of the ranges that wait for their parent. When that ends, it takes the tree below it as its
// own.
#pragma once

#include <deque>

#include "trace/summary_rows.h"

namespace timeloom::record {

class Summariser {
 public:
  Summariser(trace::Writer& writer, trace::TrackId host) : writer_(writer), host_(host) {}

  void add(trace::TypeId type, const trace::Event& event, const uint64_t* values);
  // As that of trace::Writer.
  size_t add_in_place(trace::TypeId type, trace::TrackId track,
                      const std::function<size_t(trace::EventBuffer::Room)>& fill);
  // What is open on a thread, which names the parents that have not ended.
  void set_open(trace::TrackId track, const std::vector<trace::Writer::Open>& spans);
  // Before the track is retired.
  void close(trace::TrackId track);

  // Writes all that has a path. It must be called before the writer's segment ends.
  void flush();
  bool is_full() const { return rows_.size() + node_count_ > most_paths; }
  uint64_t take_event_count() { return std::exchange(event_count_, 0); }
  // Whether there has been an event of such a type.
  bool has_had(bool (*matches)(const trace::Type&)) const;

 private:
  static constexpr size_t most_paths = 200'000;
  // Ranges beyond it count as siblings.
  static constexpr size_t deepest = 255;

  struct Kind {
    trace::TypeId rows{};
    bool is_of_track = false;
    bool is_counted = true;
    std::optional<size_t> depth, stack, weight;
    std::vector<std::pair<size_t, bool>> measures;  // a column, and whether it is real
  };
  // Nodes stay when they are emptied, since the same ones are soon needed again.
  struct Node {
    uint32_t name = 0;
    bool is_used = false;
    trace::Tally tally;
    std::unordered_map<uint32_t, Node*> children;
    std::vector<Node*> used;
    Node* last = nullptr;
  };
  struct Level {
    Node* root;
    trace::Nanos first_start;
  };
  // The ranges of one domain on one thread.
  struct Nest {
    std::vector<Level> levels;
    std::deque<Node> nodes;
    // By depth: the start and the name.
    std::map<size_t, std::pair<trace::Nanos, std::string>> open;
  };
  using NestKey = std::pair<trace::TrackId, trace::TypeId>;

  const Kind& kind_of(trace::TypeId id);
  uint32_t own_name(trace::StringId name);
  Node& child_of(Nest& nest, Node& parent, uint32_t name);
  void move_children(Nest& nest, Node& from, Node& to);
  void add_range(const Kind& kind, const trace::Event& event, size_t depth);
  trace::SummaryRow& row_for(trace::TypeId type, trace::TrackId track, trace::StackId caller,
                             trace::StringId name);
  void add_tree(trace::TypeId type, Node& parent, trace::StackId path);
  // False if some ranges still wait for their parent.
  bool empty_nest(trace::TypeId type, Nest& nest, bool is_last);

  trace::Writer& writer_;
  trace::TrackId host_;
  uint64_t event_count_ = 0;
  std::vector<std::optional<Kind>> kinds_;
  std::map<std::tuple<trace::TrackId, trace::TypeId, trace::StackId, trace::StringId>, trace::SummaryRow>
      rows_;
  std::map<NestKey, Nest> nests_;
  std::pair<NestKey, Nest*> last_nest_;
  size_t node_count_ = 0;
  // Nodes may outlive the writer's segment, and with it its ids.
  StringTable names_;
  std::vector<uint32_t> own_names_;
};

}  // namespace timeloom::record
