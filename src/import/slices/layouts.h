// What a slice is, by its category, and where each of its arguments goes.
//
// Arguments that the model has a column for are "known". Other whole numbers get columns of their own, since
// ids would make every event's text different. The rest become one JSON object, which repeats and is kept
// once.
#pragma once

#include <unordered_map>

#include "import/slices/slice.h"

namespace timeloom::import {

enum class SliceKind : uint8_t {
  range,
  os_call,
  call,
  kernel,
  copy,
  fill,
  graph,
  synchronization,
  other_on_device,
  counters,
  overhead,
  // What our exports have that is no range, such as a thread's state.
  other,
  capture
};

struct Meaning {
  SliceKind kind = SliceKind::range;
  const char* source = "trace";
  const char* domain = "";
  bool is_of_driver = false;
  bool is_of_rocm = false;
};

enum class Known : uint8_t {
  correlation,
  process,
  tid,
  begin_ns,
  end_ns,
  domain,
  unfinished,
  result,
  source,
  device,
  context,
  stream,
  grid,
  block,
  registers,
  shared,
  dynamic_shared,
  local,
  graph,
  graph_node,
  bytes,
  wait_stream,
  wait_record,
  collective,
  elements_in,
  elements_out,
  ranks,
  element_type,
  communicator,
  // These are not places in an array of the known.
  count,
  dropped = count,
  column,
  field
};

struct Layout {
  Meaning meaning;
  std::string category;
  // One for each argument.
  std::vector<Known> targets;
  std::vector<trace::Column> columns;
  bool has_fields = false;
  // The types that have been declared for it, by a hash of what else they depend on.
  std::vector<std::pair<uint64_t, trace::TypeId>> types;
};

class Layouts {
 public:
  Layout& of(const Slice& slice);

 private:
  std::unordered_map<uint64_t, Layout> by_signature_;
  // For files with too many shapes of arguments: these have no columns of their own.
  std::map<SliceKind, Layout> plain_;
};

uint64_t hash_of(std::string_view bytes, uint64_t seed);

}  // namespace timeloom::import
