// Track events. They wait, sorted by track and time, until every track has been described.
#pragma once

#include "import/perfetto/sequence.h"
#include "import/slices/interpreter.h"
#include "import/slices/pairing.h"

namespace timeloom::import::perfetto {

class Events {
 public:
  explicit Events(Builder& builder) : builder_(builder), interpreter_(builder), pairing_(builder) {}

  // These throw Error if the message is malformed.
  void describe_track(std::string_view descriptor);
  void describe_process(std::string_view descriptor);
  ThreadKey describe_thread(std::string_view descriptor);
  void add(std::string_view message, Sequence& sequence, std::optional<int64_t> time);

  void finish();

 private:
  struct Described {
    std::string name;
    uint64_t parent = 0;
    std::optional<int64_t> pid;
    std::optional<int64_t> tid;
    std::string unit;
    double multiplier = 1;
    bool is_incremental = false;
    double sum = 0;
    std::optional<ThreadKey> place;
  };
  struct Parsed;

  void read_field(const ProtoField& field, Sequence& sequence, Parsed& event);
  JsonMember read_argument(std::string_view message, const Sequence& sequence, int depth);
  bool apply_legacy(const Sequence& sequence, Parsed& event);
  ThreadKey place_of(uint64_t id);
  void write(Pairing::Lane lane, Slice& slice, std::string_view extra);

  Builder& builder_;
  Interpreter interpreter_;
  Pairing pairing_;
  std::unordered_map<uint64_t, Described> tracks_;
  std::optional<int64_t> first_pid_;
  // The text that one event's arguments point to.
  std::forward_list<std::string> texts_;
  std::vector<JsonMember> arguments_;
};

}  // namespace timeloom::import::perfetto
