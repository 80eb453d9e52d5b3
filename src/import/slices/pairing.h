// Joins the beginnings and ends of slices, which may come in any order, in bounded memory.
#pragma once

#include <functional>

#include "base/keyed_sorter.h"
#include "import/builder.h"
#include "import/slices/slice.h"

namespace timeloom::import {

class Pairing {
 public:
  enum Edge : uint8_t { begin, end, whole };
  // Slices nest within one lane.
  using Lane = std::array<int64_t, 2>;
  // `extra` is what came with the beginning and the end, one after the other.
  using Visit = std::function<void(Lane, Slice&, std::string_view extra)>;

  explicit Pairing(Builder& builder) : builder_(builder) {}

  // An edge's time is the slice's start.
  void add(Lane lane, Edge edge, const Slice& slice, std::string_view extra = "");
  // What never ends is unfinished. An end with no beginning is counted.
  void finish(const Visit& visit);

 private:
  class Walk;

  Builder& builder_;
  KeyedSorter edges_;
  // Each distinct category, name and key is kept once.
  StringTable names_;
  std::string record_;
  trace::Nanos last_time_ = -trace::time_limit;
};

}  // namespace timeloom::import
