// An event's category, name and arguments in the words of PyTorch's profiler, which tools for its traces
// read.
#pragma once

#include <deque>

#include "base/json.h"
#include "export/timeline.h"

namespace timeloom::exports {

class SliceText {
 public:
  // `pids` are those that the export gives to processes.
  SliceText(trace::Run& run, const std::map<trace::TrackId, int64_t>& pids);

  // What the others return lasts until the next call of this.
  void describe(const Item& item);

  std::string_view category() const { return plan_->category; }
  std::string_view name() const { return name_; }
  std::span<const JsonMember> arguments() const { return arguments_; }

 private:
  enum class Form : uint8_t { plain, kernel, copy, fill, synchronization };
  struct Plan {
    std::string category;
    Form form = Form::plain;
    std::vector<JsonMember> constants;
    // The columns that become arguments, with their keys.
    std::vector<std::pair<size_t, std::string>> columns;
  };

  Plan make_plan(const trace::Type& type) const;
  std::string& scratch();
  void add(std::string_view key, int64_t value);
  void add_place(trace::TrackId queue);
  void add_column(const Item& item, size_t column, std::string_view key);
  void add_fields(std::string_view object);
  void describe_work(const Item& item);

  trace::Run& run_;
  const std::map<trace::TrackId, int64_t>& pids_;
  std::map<trace::TypeId, Plan> plans_;
  const Plan* plan_ = nullptr;
  std::string_view name_;
  std::vector<JsonMember> arguments_;
  std::deque<std::string> texts_;
  size_t texts_used_ = 0;
  JsonCursor::Repaired repaired_;
};

}  // namespace timeloom::exports
