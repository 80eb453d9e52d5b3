// Which row of its track an event goes to. That follows from its type's shape and roles alone.
#pragma once

#include <map>

#include "trace/run.h"

namespace timeloom::view {

// In the order of a track's rows.
enum class LayerKind : uint8_t {
  loss,
  frame,
  state,
  work,
  projection,
  range,
  call,
  other,
  mark,
  sample,
  counter
};

struct Layer {
  LayerKind kind = LayerKind::other;
  // Among those of one kind.
  int order = 0;
  std::string label;
  // Tells apart layers with one label.
  std::string key;
  // False for spans that overlap freely, such as start/end ranges.
  bool nests = true;
  auto operator<=>(const Layer&) const = default;
};

// The source of the spans that stand for ranges on the rows of a GPU.
inline constexpr const char* projection_source = "projection";

class Layers {
 public:
  static constexpr uint32_t none = UINT32_MAX;

  // Takes in the types that the run has gained.
  void add_new_types(const trace::Run& run);

  uint32_t of(trace::TypeId type) const { return by_type_[number(type)]; }
  const Layer& operator[](uint32_t id) const { return *layers_[id]; }
  size_t size() const { return layers_.size(); }

 private:
  std::map<Layer, uint32_t> ids_;
  std::vector<const Layer*> layers_;
  std::vector<uint32_t> by_type_;
};

const char* name_of(LayerKind kind);
// What the page chooses a colour by: "kernel", "collective", "copy", "fill", "wait", "overhead", "os", or its
// layer's kind.
const char* style_of(const trace::Type& type, const Layer& layer);
// Whether its events only add facts to another event with the same track and times.
bool is_companion(const trace::Type& type);

}  // namespace timeloom::view
