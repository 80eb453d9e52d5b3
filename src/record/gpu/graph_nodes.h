// The ranges that were open when each node of a graph was captured. A replay's work carries them by name,
// since the capture is usually over before the recording's window opens.
#pragma once

#include <unordered_map>

#include "record/annotations.h"
#include "wire/gpu.h"

namespace timeloom::record {

class GraphNodes {
 public:
  GraphNodes(Recording& recording, ProcessMemory& memory, Annotations& annotations)
      : recording_(recording), memory_(memory), annotations_(annotations) {}

  void add(const wire::gpu::Node& record, std::string_view ranges);

  // A frame for each range: its name as the function, its domain as the module, and its start as the address.
  trace::StackId ranges_of(uint64_t node);

 private:
  struct Range {
    std::string domain;
    std::string name;
    trace::Nanos start;
  };
  struct Ranges {
    std::vector<Range> ranges;
    uint32_t segment = 0;
    trace::StackId stack = trace::StackId::none;
  };
  using Map = std::unordered_map<uint64_t, std::shared_ptr<Ranges>>;

  std::shared_ptr<Ranges> read(std::string_view bytes);
  std::shared_ptr<Ranges> find(uint64_t node);
  void keep(uint64_t node, std::shared_ptr<Ranges> ranges);

  Recording& recording_;
  ProcessMemory& memory_;
  Annotations& annotations_;
  // Nodes that go unused for two generations are forgotten.
  Map young_;
  Map old_;
  std::string last_bytes_;
  std::shared_ptr<Ranges> last_;
};

}  // namespace timeloom::record
