// NVTX payloads with a schema. They are flattened to named fields during the call, since they may point to
// memory that is gone afterwards.
#pragma once

#include "probe/core/ranges.h"
#include "probe/nvtx/abi.h"

namespace timeloom::probe {

uint64_t register_schema(uint32_t domain, const nvtx::SchemaAttributes* attributes);
uint64_t register_enum(uint32_t domain, const nvtx::EnumAttributes* attributes);

// Small enough for the stack of a signal handler.
using FieldBuffer = std::array<char, 1024>;

// Gives the note its fields, and its name if a payload holds that. What cannot be read is counted.
void read_payloads(uint32_t domain, const nvtx::PayloadData* payloads, size_t count, FieldBuffer& buffer,
                   Note& note);

}  // namespace timeloom::probe
