// What a process has mapped for execution, now and in the recent past, since stacks are unwound late.
#pragma once

#include <deque>

#include "record/cpu/modules.h"

namespace timeloom::record {

class AddressSpace {
 public:
  // It takes the place of all that it overlaps, from its `since` on.
  void add(Region region);
  // The text of /proc/PID/maps at this time.
  void set_all(std::string_view maps, trace::Nanos time);
  // For an exec, or with the parent's for a fork.
  void start_anew(trace::Nanos time, const AddressSpace* parent = nullptr);

  // Null if nothing was there.
  Region* find(uint64_t address, trace::Nanos time) const;
  bool empty() const { return current_.empty(); }

 private:
  // What is left of a region. Forked processes share the region.
  struct Part {
    uint64_t end;
    std::shared_ptr<Region> region;
  };
  struct Past {
    uint64_t start;
    Part part;
    trace::Nanos until;
  };

  void retire(uint64_t start, const Part& part, trace::Nanos time);

  std::map<uint64_t, Part> current_;
  // Oldest first.
  std::deque<Past> past_;
};

}  // namespace timeloom::record
