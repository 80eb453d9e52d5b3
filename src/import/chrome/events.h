// The events of a Chrome trace, by their phase.
#pragma once

#include "import/slices/interpreter.h"
#include "import/slices/pairing.h"

namespace timeloom::import::chrome {

// One object of the array, as text. Each member may have been written as a string or as a number.
struct RawEvent {
  std::string_view phase;
  std::string_view category;
  std::string_view name;
  std::string_view pid;
  std::string_view tid;
  std::string_view time;
  std::string_view duration;
  std::string_view id;
  std::string_view scope;
  std::string_view bound_flow;
  bool is_id_global = false;
  bool flows_in = false;
  bool flows_out = false;
  std::vector<JsonMember> arguments;

  void read(JsonCursor& cursor);
};

class Events {
 public:
  explicit Events(Builder& builder) : builder_(builder), interpreter_(builder), pairing_(builder) {}

  Interpreter& interpreter() { return interpreter_; }
  void add(const RawEvent& event);
  void finish();

 private:
  ThreadKey place_of(const RawEvent& event);
  void add_complete(const RawEvent& event, Slice& slice);
  void add_async(const RawEvent& event, Slice& slice, Pairing::Edge edge);
  void add_counters(const RawEvent& event, const Slice& slice);
  void add_flow(const RawEvent& event, const Slice& slice, Interpreter::FlowEnd end);
  void add_metadata(const RawEvent& event);

  Builder& builder_;
  Interpreter interpreter_;
  Pairing pairing_;
  // Threads that an export made up for spans which would not nest, and the real ones.
  std::map<ThreadKey, int64_t> real_threads_;
};

}  // namespace timeloom::import::chrome
