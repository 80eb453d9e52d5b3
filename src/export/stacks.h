// A run as stacks with weights: its samples, or its nested spans by the time that no inner one covers.
#pragma once

#include <deque>

#include "export/job.h"
#include "report/stack_totals.h"

namespace timeloom::exports {

struct Profile {
  // "ns", or what the weights count.
  std::string unit = "ns";
  bool is_sampled = false;
  std::map<std::pair<trace::TrackId, trace::StackId>, report::Amount> amounts;
};

bool uses_samples(const Job& job);
// Ranges, calls and GPU work.
bool is_in_stacks_of_spans(const trace::Type& type);
// As a frame shows it: "domain:name", or "[CUDA memcpy Host-to-Device]".
trace::StringId span_label(trace::Run& run, const trace::Type& type, trace::StringId name);

// Of a span, only the time inside the window counts. A summary has no times, and is in no narrower window.
Profile read_profile(trace::Run& run, bool is_sampled, trace::Interval window);
// It says what it was made of, or that it is empty.
Profile read_profile(const Job& job);

// The profile's stacks, merged by the names of their frames, under the name of their process or GPU.
class NameTree {
 public:
  struct Node {
    std::string_view name;
    // Those of its first frame, and of its first track.
    uint32_t flags = 0;
    bool is_of_gpu = false;
    uint64_t self = 0;
    uint64_t total = 0;
    std::map<std::string_view, size_t> children;
  };

  // Samples are weighed by their number, as the tools for folded stacks expect.
  NameTree(trace::Run& run, const Profile& profile);

  const Node& root() const { return nodes_[0]; }
  const char* unit() const { return unit_; }
  // Parents first and children by name, but for those of a node for which `visit` returns false. It takes a
  // node, its depth from 0 for the root, and the weight that lies before it.
  void walk(const std::function<bool(const Node&, size_t, uint64_t)>& visit) const;

 private:
  size_t child(size_t parent, const std::string& name);

  const char* unit_;
  StringTable names_;
  std::deque<Node> nodes_ = std::deque<Node>(1);
};

// For the viewer: the unit, and the widest nodes of the tree as [name, depth, total, self, flags], parents
// first.
std::string flame_json(trace::Run& run, bool is_sampled, trace::Interval window);

}  // namespace timeloom::exports
