#include "import/slices/collectives.h"

#include <algorithm>

#include "base/text.h"
#include "import/slices/layouts.h"

namespace timeloom::import {
namespace {

uint64_t size_of(std::string_view type) {
  static const std::map<std::string_view, uint64_t> sizes = {
      {"Byte", 1},   {"Char", 1},   {"Bool", 1},     {"Short", 2},        {"Half", 2},
      {"Int", 4},    {"Float", 4},  {"BFloat16", 2}, {"Long", 8},         {"Double", 8},
      {"UInt16", 2}, {"UInt32", 4}, {"UInt64", 8},   {"ComplexFloat", 8}, {"ComplexDouble", 16}};
  if (type.starts_with("Float8") || type.starts_with("Float4")) return 1;
  const auto found = sizes.find(type);
  return found != sizes.end() ? found->second : 0;
}

// PyTorch has many names for one operation: "allgather", "_allgather_base",
// "all_gather_into_tensor_coalesced".
std::string operation_of(std::string_view name) {
  std::string letters = lower_case(name);
  std::erase(letters, '_');
  for (const char* known : {"AllReduce", "AllGather", "ReduceScatter", "AlltoAll", "Broadcast", "Reduce",
                            "Gather", "Scatter", "Send", "Recv"}) {
    if (letters.starts_with(lower_case(known))) return std::string("nccl") + known;
  }
  return std::string(name);
}

}  // namespace

std::vector<trace::Column> Collective::columns() {
  using enum trace::ColumnKind;
  return {{"operation", string},         {"communicator"},  {"ranks"},         {"bytes", natural, "B"},
          {"Collective name", string},   {"dtype", string}, {"In msg nelems"}, {"Out msg nelems"},
          {"Process Group Name", string}};
}

std::array<uint64_t, 9> Collective::values(trace::Writer& writer) const {
  const std::string operation = operation_of(name);
  // The size is that of one rank's part.
  uint64_t elements = std::min(elements_in, elements_out);
  if (elements == 0) elements = std::max(elements_in, elements_out);
  if (operation == "ncclAlltoAll") elements = elements_in / std::max<uint64_t>(ranks, 1);
  const auto text_id = [&writer](std::string_view text) -> uint64_t { return number(writer.intern(text)); };
  const uint64_t bytes = elements * size_of(element_type);
  return {text_id(operation),
          bytes == 0 ? 0 : hash_of(group, 0) >> 32 | 1,
          ranks,
          bytes,
          text_id(name),
          text_id(element_type),
          elements_in,
          elements_out,
          text_id(group)};
}

}  // namespace timeloom::import
