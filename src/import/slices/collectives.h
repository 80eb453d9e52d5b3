// What PyTorch says of the collective that a kernel of NCCL or RCCL carries out.
#pragma once

#include "trace/writer.h"

namespace timeloom::import {

struct Collective {
  std::string_view name;
  std::string_view element_type;
  std::string_view group;
  uint64_t elements_in = 0;
  uint64_t elements_out = 0;
  uint64_t ranks = 0;

  // The first four mean what those of a call of NCCL do. The others keep what PyTorch wrote.
  static std::vector<trace::Column> columns();
  std::array<uint64_t, 9> values(trace::Writer& writer) const;
};

}  // namespace timeloom::import
