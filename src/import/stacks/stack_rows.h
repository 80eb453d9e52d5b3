// Stacks with no times, written as the rows of summary mode, which is how the reports know them.
#pragma once

#include "import/builder.h"

namespace timeloom::import::stacks {

// Frames beyond this many are left out, from the outside, and the stack is marked as cut.
inline constexpr size_t max_depth = 16384;

struct NamedFrame {
  std::string_view function;
  std::string_view module;
  std::string_view file;
  uint32_t line = 0;
  uint64_t address = 0;
  uint32_t flags = 0;
};

class StackRows {
 public:
  // `unit` is that of the weights: "ns", or what they count.
  StackRows(Builder& builder, const std::string& unit);

  // The frames come outermost first.
  void add(std::span<const NamedFrame> frames, uint64_t count, uint64_t weight);

 private:
  Builder& builder_;
  trace::TypeId type_;
};

}  // namespace timeloom::import::stacks
