// What the range reports share: the names of groups, and the stack of ids that leads to a range.
#pragma once

#include <unordered_map>

#include "report/range_sweep.h"

namespace timeloom::report {

// Types that differ only in their columns or source are one row of a table.
class RangeLabels {
 public:
  explicit RangeLabels(const trace::Run& run) {
    std::map<std::pair<std::string_view, std::string_view>, uint32_t> first;
    for (uint32_t id = 0; const trace::Type& type : run.types()) {
      labels_.push_back(first.try_emplace({type.attributes.get("domain"), type.attributes.get("style")}, id++)
                            .first->second);
    }
  }

  // The id of the first type with the same domain and style.
  uint32_t operator()(trace::TypeId type) const { return labels_[number(type)]; }

 private:
  std::vector<uint32_t> labels_;
};

inline std::string_view style_of(Query& query, trace::TypeId type) {
  return query.run().type(type).attributes.get("style");
}

// Takes ranges by rising start, parents first, and remembers only those that can still have children.
class RangeStacks {
 public:
  // ":3:7:12".
  const std::string& add(const RangeInstance& range, trace::Interval time) {
    if (known_.size() >= tidy_at_) {
      std::erase_if(known_, [&](const auto& entry) { return entry.second.end < time.start; });
      tidy_at_ = 2 * known_.size() + 1024;
    }
    known_[range.id] = {range.parent, time.end};
    std::vector<uint64_t> ids;
    for (auto at = known_.find(range.id); at != known_.end(); at = known_.find(at->second.parent)) {
      ids.push_back(at->first);
    }
    text_.clear();
    for (size_t i = ids.size(); i-- > 0;) text_.append(":").append(std::to_string(ids[i]));
    return text_;
  }

 private:
  struct Known {
    uint64_t parent;
    trace::Nanos end;
  };

  std::unordered_map<uint64_t, Known> known_;
  size_t tidy_at_ = 1024;
  std::string text_;
};

}  // namespace timeloom::report
